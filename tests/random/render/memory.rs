//! Pointers, indices and places.

use super::FunctionWriter;
use super::locals::Local;
use crate::ast::*;
use crate::kinds::Kind;

impl FunctionWriter<'_> {
    pub(super) fn count(&mut self, count: Count) -> String {
        match count {
            Count::Constant(count) => count.to_string(),
            Count::Parameter => "n".into(),
            Count::Counter(level) => self.local(Local::Counter(level)),
        }
    }

    pub(super) fn index(&mut self, index: &Index) -> String {
        match index {
            Index::Constant(index) => index.to_string(),
            Index::Counter(level) => self.local(Local::Counter(*level)),
            Index::AfterCounter(level) => format!("{} + 1", self.local(Local::Counter(*level))),
            Index::Mirrored(level) => format!("{MAX_TRIPS} - {}", self.local(Local::Counter(*level))),
            Index::Masked(integer) => format!("{} % LENGTH", self.integer(integer)),
        }
    }

    pub(super) fn one_of_two(&mut self, array: Local, which: &Integer) -> String {
        format!("{}[{} & 1]", self.local(array), self.integer(which))
    }

    pub(super) fn pointer(&mut self, pointer: &Pointer) -> String {
        match pointer {
            Pointer::To(buffer) => self.local(Local::Buffer(*buffer)),
            Pointer::Cursor(number) => self.local(Local::Cursor(*number)),
            Pointer::Select { condition, options, by_call } => {
                let [first, second] = options.each_ref().map(|option| self.pointer(option));
                match self.condition(condition) {
                    condition if *by_call => format!("pick({condition}, {first}, {second})"),
                    condition => format!("({condition} ? {first} : {second})"),
                }
            }
            Pointer::Handle(number) => format!("untag{number}({})", self.local(Local::Handle(*number))),
            Pointer::Disguised(disguise, pointer) => self.disguised(disguise, pointer),
            Pointer::HeadOfItem(item) => {
                self.usage.note(Kind::PointersAsIntegers);
                let (slab, item) = (self.local(Local::Slab), self.count(*item));
                format!("((Slab *)(address_of({slab}->items + {item}) & -(Address){}))->head", self.slab_bytes())
            }
            Pointer::ItemsByOffset => {
                self.usage.note(Kind::PointersAsIntegers);
                format!("((double *)((Address){0}->head + {0}->offset))", self.local(Local::Slab))
            }
        }
    }

    fn disguised(&mut self, disguise: &Disguise, pointer: &Pointer) -> String {
        self.usage.note(Kind::PointersAsIntegers);
        let pointer = self.pointer(pointer);
        match disguise {
            Disguise::Plain => format!("((double *)address_of({pointer}))"),
            Disguise::Moved(count) => {
                format!("((double *)(address_of({pointer}) + 8 * {0}) - {0})", self.count(*count))
            }
            Disguise::Relative(base) => {
                self.usage.note(Kind::DistancesBetweenObjects);
                format!("at_distance({0}, distance({0}, {pointer}))", self.local(Local::Buffer(*base)))
            }
        }
    }

    pub(super) fn argument(&mut self, argument: &Argument) -> String {
        match argument {
            Argument::Lasting(pointer) => self.pointer(pointer),
            Argument::Owned(number) => self.local(Local::Buffer(Buffer::Owned(*number))),
        }
    }

    pub(super) fn view(&mut self, view: &View) -> String {
        match view {
            View::Of(pointer) => self.pointer(pointer),
            View::C => self.local(Local::Buffer(Buffer::Preset(Preset::C))),
            View::Table => "table".into(),
            View::Variable(number) => self.local(Local::View(*number)),
            View::InRecord(record) => format!("{}.view", self.record(record)),
            View::Select(condition, options) => {
                format!("({} ? {} : {})", self.condition(condition), self.view(&options[0]), self.view(&options[1]))
            }
        }
    }

    pub(super) fn record(&mut self, record: &Record) -> String {
        match record {
            Record::Local(which) => self.one_of_two(Local::Records, which),
            Record::Shared => "(*shared)".into(),
        }
    }

    pub(super) fn cell(&mut self, cell: &Cell) -> String {
        self.usage.has_single_precision |= matches!(cell, Cell::Floats(..));
        let (tag, member) = match cell {
            Cell::Whole(value) => ("WHOLE", format!(".whole = {}", self.integer(value))),
            Cell::Double(value) => ("REAL", format!(".real = {}", self.tame(value))),
            Cell::Floats(first, second) => {
                ("FLOATS", format!(".floats = {{{}, {}}}", self.tame(first), self.tame(second)))
            }
            Cell::Reference(view) => ("REFERENCE", format!(".reference = {}", self.view(view))),
            Cell::CopyOf(which) => return self.one_of_two(Local::Cells, which),
        };
        format!("(Cell){{{tag}, {{{member}}}}}")
    }

    pub(super) fn place(&mut self, place: &Place) -> String {
        self.usage.has_single_precision |= matches!(place, Place::RecordFloat(_));
        match place {
            Place::Variable(number) => self.local(Local::Real(*number)),
            Place::Element(buffer, index) => format!("{}[{}]", self.argument(buffer), self.index(index)),
            Place::Number(format, number, index) => {
                format!("{}[{}]", self.local(Local::Numbers(*format, *number)), self.index(index))
            }
            Place::Field(shape) => format!("{}.x", self.local(Local::Struct(*shape))),
            Place::RecordDouble(record) => format!("{}.real", self.record(record)),
            Place::RecordFloat(record) => format!("{}.single", self.record(record)),
            Place::RecordElement(record, which) => format!("{}.pair[{} & 1]", self.record(record), self.integer(which)),
        }
    }

    pub(super) fn integer_place(&mut self, place: &IntegerPlace) -> String {
        match place {
            IntegerPlace::Variable(number) => self.local(Local::Integer(*number)),
            IntegerPlace::RecordCount(record) => format!("{}.count", self.record(record)),
        }
    }
}

/// Whether two pointers surely point to different objects. Parameters may alias each other and what is shared.
pub(super) fn are_distinct(to: &Argument, from: &View) -> bool {
    let is_local = |buffer: &Buffer| !matches!(buffer, Buffer::A | Buffer::B) && !buffer.is_shared();
    match (to, from) {
        (Argument::Owned(_), _) | (_, View::Table) => true,
        (Argument::Lasting(Pointer::To(to)), View::C) => is_local(to),
        (Argument::Lasting(Pointer::To(to)), View::Of(Pointer::To(from))) => {
            to != from && (is_local(to) || is_local(from))
        }
        _ => false,
    }
}
