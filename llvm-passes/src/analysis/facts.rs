//! The channels that each value and each cell of memory has.

use rustc_hash::FxHashMap;

use super::Channels;
use super::bytes::{holds_whole_floats, last_byte};
use super::objects::{Access, ObjectId};
use super::offsets::{Cells, Fact, Offsets, Span};
use crate::ir::{FloatKind, Value};

#[derive(Default)]
pub struct Facts {
    /// Objects that take on nothing.
    pub closed: Vec<ObjectId>,
    pub values: FxHashMap<Value, Channels>,
    pub objects: FxHashMap<ObjectId, Cells<Channels>>,
}

impl Facts {
    pub fn of(&self, value: Value) -> Channels {
        self.values.get(&value).copied().unwrap_or_default()
    }

    pub fn add(&mut self, value: Value, channels: Channels) -> bool {
        !channels.is_empty() && self.values.entry(value).or_default().absorb(&channels)
    }

    pub fn add_cell(&mut self, object: ObjectId, span: Span, channel: Channels) -> bool {
        !self.closed.contains(&object) && self.objects.entry(object).or_default().add(span, &channel)
    }

    pub fn cells(&self, object: ObjectId) -> impl Iterator<Item = (Span, Channels)> {
        self.objects.get(&object).into_iter().flat_map(Cells::iter).map(|cell| (cell.span, cell.fact))
    }

    /// Whether these bytes are known to hold something, and never this.
    pub fn contradicts(&self, object: ObjectId, span: Span, channel: Channels) -> bool {
        let is_covered = self.cells(object).any(|(cell, _)| cell.at.covers(span.at));
        is_covered && !self.within(object, span).intersects(channel - Channels::PIECES)
    }

    pub fn drop_contradicted(&mut self, evidence: &Facts) {
        for (&object, cells) in &mut self.objects {
            cells.retain(|cell| !evidence.contradicts(object, cell.span, cell.fact));
        }
    }

    /// What a value made of these bytes would hold.
    pub fn within(&self, object: ObjectId, span: Span) -> Channels {
        let mut found = Channels::empty();
        for (cell, channel) in self.cells(object) {
            let Some(start) = cell.relative_to(span) else { continue };
            let is_cut =
                |kind: FloatKind| !holds_whole_floats(span.size, kind) || !start.are_multiples_of(kind.width());
            found |= channel | if channel.kinds().any(is_cut) { channel.pieces() } else { Channels::empty() };
        }
        found
    }

    pub fn at(&self, access: &Access) -> Channels {
        access.places.iter().map(|&(object, span)| self.within(object, span)).collect()
    }

    /// Records that a value with these channels was in these bytes. Says whether that is news.
    pub fn mark(&mut self, object: ObjectId, span: Span, channels: Channels) -> bool {
        let mut changed = false;
        for kind in channels.kinds() {
            let channel = Channels::of(kind);
            changed |= if channels.contains(channel.pieces()) || !holds_whole_floats(span.size, kind) {
                self.add_cell(object, span, channel | channel.pieces())
            } else {
                let at = span.at.plus(Offsets::steps(kind.width(), span.size));
                self.add_cell(object, Span { at, size: last_byte(kind) + 1 }, channel)
            };
        }
        for channel in
            [Channels::POINTER, Channels::FROM_CALLER].into_iter().filter(|&channel| channels.contains(channel))
        {
            changed |= self.add_cell(object, span, channel);
        }
        changed
    }

    /// The cells that an access covers, counted from its start.
    pub fn relative_to(&self, access: &Access) -> Vec<(Span, Channels)> {
        let mut found = Vec::new();
        for &(object, span) in &access.places {
            for (cell, channel) in self.cells(object) {
                let relative = cell.relative_to(span).map(|at| (Span { at, size: cell.size }, channel));
                found.extend(relative.filter(|cell| !found.contains(cell)).into_iter().collect::<Vec<_>>());
            }
        }
        found
    }
}
