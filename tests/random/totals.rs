//! What a run has found so far, by level and by kind.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use crate::build::Build;
use crate::kinds::Kind;

#[derive(Clone, Copy)]
pub enum Outcome {
    Right {
        is_smooth: bool,
    },
    /// Where that is a fair answer.
    Refused,
    Failed,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub programs: usize,
    pub right: usize,
    /// Of those that are right, the ones that were compared with finite differences.
    pub smooth: usize,
    pub refused: usize,
    pub failed: usize,
}

#[derive(Default)]
pub struct Totals {
    pub all: Tally,
    checked: Tally,
    levels: BTreeMap<String, Tally>,
    kinds: BTreeMap<Kind, Tally>,
}

impl Tally {
    fn add(&mut self, outcome: Outcome) {
        self.programs += 1;
        match outcome {
            Outcome::Right { is_smooth } => {
                self.right += 1;
                self.smooth += usize::from(is_smooth);
            }
            Outcome::Refused => self.refused += 1,
            Outcome::Failed => self.failed += 1,
        }
    }
}

impl Totals {
    pub fn add(&mut self, build: &Build, kinds: &BTreeSet<Kind>, outcome: Outcome) {
        self.all.add(outcome);
        self.levels.entry(build.level.clone()).or_default().add(outcome);
        if build.is_checked {
            self.checked.add(outcome);
        }
        for &kind in kinds {
            self.kinds.entry(kind).or_default().add(outcome);
        }
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut rows = vec![("All".to_owned(), self.all), ("With the checker".to_owned(), self.checked)];
        rows.extend(self.levels.clone());
        rows.extend(self.kinds.iter().map(|(kind, &tally)| (format!("{kind:?}"), tally)));
        writeln!(f, "{:24} programs    right   smooth  refused   failed", "")?;
        for (name, Tally { programs, right, smooth, refused, failed }) in rows {
            writeln!(f, "{name:24} {programs:8} {right:8} {smooth:8} {refused:8} {failed:8}")?;
        }
        Ok(())
    }
}
