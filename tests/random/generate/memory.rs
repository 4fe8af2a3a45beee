//! Pointers, indices and places.

use super::{Features, Generator};
use crate::ast::*;

impl Generator {
    /// Gives one region two or three names.
    pub(super) fn aims(&mut self) -> Vec<Aim> {
        let (region, name) = choose! { self:
            3 => (Region::Global, Some(Buffer::Global)),
            2 => (Region::Storage, Some(Buffer::Storage)),
            2 => (Region::Scratch, None),
        };
        let mut pointers = vec![Preset::C, Preset::Link(0), Preset::Link(1), Preset::Field(0), Preset::Field(1)];
        self.random.shuffle(&mut pointers);
        pointers.truncate(self.random.usize(2..=3) - usize::from(name.is_some()));
        self.aliases.extend(name);
        let mut aims = Vec::new();
        for pointer in pointers {
            if pointer != Preset::C {
                self.aliases.push(Buffer::Preset(pointer));
            }
            aims.push(Aim { pointer, region, offset: if self.random.bool() { 0 } else { self.random.u8(..=SLACK) } });
        }
        aims
    }

    pub(super) fn offset(&mut self) -> u8 {
        self.random.u8(..=LENGTH - MAX_TRIPS)
    }

    /// The counter of an enclosing loop, or what an earlier loop left behind.
    pub(super) fn counter(&mut self) -> u8 {
        if self.random.bool() { self.loops.saturating_sub(1) } else { self.random.u8(..self.loops.max(1)) }
    }

    pub(super) fn count(&mut self) -> Count {
        choose! { self:
            2 => Count::Constant(self.random.u8(2..=MAX_TRIPS)),
            4 => Count::Parameter,
            2 if self.loops > 0 => Count::Counter(self.counter()),
        }
    }

    pub(super) fn index(&mut self) -> Index {
        let in_loop = self.loops > 0;
        choose! { self:
            6 => Index::Constant(self.random.u8(..LENGTH / 2)),
            1 => Index::Counter(self.counter()),
            12 if in_loop => Index::Counter(self.counter()),
            4 if in_loop => Index::AfterCounter(self.counter()),
            2 if in_loop => Index::Mirrored(self.counter()),
            2 => Index::Masked(Box::new(self.integer(1))),
        }
    }

    pub(super) fn pointer(&mut self, size: u8) -> Pointer {
        let Features { cursors, heap, globals, aliases, addresses, masks, .. } = self.features;
        choose! { self:
            3 => Pointer::To(Buffer::A),
            3 => Pointer::To(Buffer::B),
            3 => Pointer::To(Buffer::Stack(0)),
            1 => Pointer::To(Buffer::Stack(1)),
            3 if heap => Pointer::To(Buffer::Malloc),
            2 if heap => Pointer::To(Buffer::Calloc),
            4 if globals => Pointer::To(Buffer::Global),
            12 if aliases => Pointer::To(self.alias()),
            6 if addresses => Pointer::Handle(self.one_of_two()),
            4 if addresses => Pointer::Disguised(self.disguise(), Box::new(self.pointer(0))),
            3 if masks => Pointer::To(Buffer::Aligned { on_heap: self.random.bool() }),
            2 if masks => Pointer::To(if self.random.bool() { Buffer::SlabHead } else { Buffer::SlabItems }),
            2 if masks => Pointer::HeadOfItem(self.count()),
            2 if masks => Pointer::ItemsByOffset,
            8 if cursors => Pointer::Cursor(self.one_of_two()),
            6 if cursors && size > 0 => Pointer::Select {
                condition: Box::new(self.condition(0)),
                options: Box::new([self.pointer(0), self.pointer(0)]),
                by_call: self.random.bool(),
            },
        }
    }

    pub(super) fn alias(&mut self) -> Buffer {
        self.aliases[self.random.usize(..self.aliases.len())]
    }

    fn disguise(&mut self) -> Disguise {
        choose! { self:
            1 => Disguise::Plain,
            1 => Disguise::Moved(self.count()),
            2 if self.features.distances => Disguise::Relative([Buffer::A, Buffer::Stack(0)][self.random.usize(..2)]),
        }
    }

    pub(super) fn shape(&mut self) -> u8 {
        self.shapes[self.random.usize(..2)]
    }

    pub(super) fn format(&mut self) -> Format {
        choose! { self:
            1 if self.features.floats => Format::Float,
            1 if self.features.wide => Format::LongDouble,
        }
    }

    pub(super) fn argument(&mut self) -> Argument {
        choose! { self:
            2 => Argument::Lasting(self.pointer(0)),
            1 if self.features.owned => Argument::Owned(self.one_of_two()),
        }
    }

    pub(super) fn view(&mut self, size: u8) -> View {
        let Features { views, records, .. } = self.features;
        choose! { self:
            4 => View::Of(self.pointer(0)),
            2 => View::C,
            1 => View::Table,
            5 if views => View::Variable(self.one_of_two()),
            3 if records => View::InRecord(self.record()),
            6 if size > 0 => View::Select(Box::new(self.condition(0)), Box::new([self.view(0), self.view(0)])),
        }
    }

    pub(super) fn record(&mut self) -> Record {
        choose! { self:
            1 => Record::Local(Box::new(self.plain_integer())),
            2 if self.current > 0 => Record::Shared,
        }
    }

    pub(super) fn cell(&mut self) -> Cell {
        choose! { self:
            1 => Cell::Whole(self.integer(1)),
            3 => Cell::Double(self.real(1)),
            2 if self.features.floats => Cell::Floats(self.real(1), self.real(0)),
            2 => Cell::Reference(self.view(0)),
            1 => Cell::CopyOf(self.integer(0)),
        }
    }

    pub(super) fn place(&mut self) -> Place {
        let Features { floats, wide, records, structs, .. } = self.features;
        choose! { self:
            4 => Place::Variable(self.one_of_two()),
            9 => Place::Element(self.argument(), self.index()),
            4 if floats || wide => Place::Number(self.format(), self.one_of_two(), self.index()),
            6 if structs => Place::Field(self.shape()),
            2 if records => Place::RecordDouble(self.record()),
            2 if records && floats => Place::RecordFloat(self.record()),
            1 if records => Place::RecordElement(self.record(), Box::new(self.plain_integer())),
        }
    }

    pub(super) fn integer_place(&mut self) -> IntegerPlace {
        choose! { self:
            2 => IntegerPlace::Variable(self.one_of_two()),
            1 if self.features.records => IntegerPlace::RecordCount(self.record()),
        }
    }
}
