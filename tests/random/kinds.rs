//! The kinds of code that a run reports on, judged by what a program holds and not by what it was allowed.

use std::collections::BTreeSet;

use crate::ast::{Buffer, Preset, Program, Region};
use crate::build::Linking;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    JoinedFiles,
    /// Calls unseen code, which no active data can reach.
    UnseenInactive,
    /// Calls unseen code, which active data may reach.
    UnseenActive,
    Aliases,
    StructsByValue,
    PointersAsIntegers,
    DistancesBetweenObjects,
    MixedFloats,
    InactiveEffects,
    InactiveOverwrites,
    SeveralEntries,
}

impl Kind {
    pub const COUNT: usize = Kind::SeveralEntries as usize + 1;

    /// Whether a refusal is a fair answer. A wrong gradient never is.
    pub fn may_be_refused(self) -> bool {
        matches!(self, Kind::UnseenActive | Kind::DistancesBetweenObjects)
    }
}

/// What the renderer has met in a program.
#[derive(Default)]
pub struct Usage {
    noted: BTreeSet<Kind>,
    pub buffers: BTreeSet<Buffer>,
    pub has_single_precision: bool,
    pub has_far_effects: bool,
    /// To the other file.
    pub sends_active_data: bool,
}

impl Usage {
    pub fn note(&mut self, kind: Kind) {
        self.noted.insert(kind);
    }

    pub fn kinds(mut self, program: &Program, linking: Linking) -> BTreeSet<Kind> {
        if self.has_single_precision {
            self.note(Kind::MixedFloats);
        }
        let regions: Vec<_> = self.buffers.iter().filter_map(|&buffer| region_of(program, buffer)).collect();
        if regions.iter().enumerate().any(|(at, region)| regions[..at].contains(region)) {
            self.note(Kind::Aliases);
        }
        let is_shared = |buffer: &Buffer| buffer.is_shared() && *buffer != Buffer::Preset(Preset::C);
        let is_open = self.sends_active_data || self.buffers.iter().any(is_shared);
        match linking {
            _ if !self.has_far_effects && !self.sends_active_data => {}
            Linking::OneFile => {}
            Linking::Joined => self.note(Kind::JoinedFiles),
            Linking::Unseen => self.note(if is_open { Kind::UnseenActive } else { Kind::UnseenInactive }),
        }
        self.noted
    }
}

fn region_of(program: &Program, buffer: Buffer) -> Option<Region> {
    match buffer {
        Buffer::Global => Some(Region::Global),
        Buffer::Storage => Some(Region::Storage),
        Buffer::Preset(pointer) => program.aims.iter().find(|aim| aim.pointer == pointer).map(|aim| aim.region),
        _ => None,
    }
}
