//! Gathers what a plan says about values into one note for each line and reason.

use indexmap::IndexMap;

use super::{Note, Reason, Treatment};
use crate::ir::Location;

/// A function's name, and a place in it.
pub type SourcePlace = (String, Option<Location>);

type Line = Option<(String, u32)>;

#[derive(Default)]
pub struct Notes(IndexMap<(Line, String, Treatment, &'static str), Note>);

impl Notes {
    pub fn add(&mut self, (function, location): SourcePlace, reason: Reason, bytes: u64) {
        let (treatment, reason) = (reason.treatment(), reason.into());
        let key = (location.as_ref().map(|at| (at.file.clone(), at.line)), function.clone(), treatment, reason);
        let note = self.0.entry(key).or_insert(Note { function, location, treatment, count: 0, bytes: 0, reason });
        (note.count, note.bytes) = (note.count + 1, note.bytes + bytes);
    }

    pub fn by_line(mut self) -> Vec<Note> {
        self.0.sort_keys();
        self.0.into_values().collect()
    }
}
