//! Finds accesses of two threads to one byte, one of them a write, that no barrier separates.

use std::collections::HashMap;

use super::schedule::WARP;

/// Enough accesses of one kind to hold two threads besides any given one.
const MOST_KEPT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Read,
    Write,
    Atomic,
}

/// Who made an access, and after how many barriers of its block and of its warp.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub kind: Kind,
    pub block: u64,
    pub thread: usize,
    pub block_epoch: u64,
    pub warp_epoch: u64,
}

pub(super) struct Race {
    pub address: usize,
    pub events: [Event; 2],
}

#[derive(Default)]
pub(super) struct Races {
    history: HashMap<usize, Vec<Event>>,
    pub found: Vec<Race>,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Read, Self::Write, Self::Atomic];

    pub fn verb(self) -> &'static str {
        ["reads", "writes", "atomically updates"][self as usize]
    }
}

impl Event {
    fn precedes(&self, later: &Self) -> bool {
        let meet_in_warp = self.thread / WARP == later.thread / WARP && self.warp_epoch < later.warp_epoch;
        self.block == later.block
            && (self.thread == later.thread || self.block_epoch < later.block_epoch || meet_in_warp)
    }
}

impl Races {
    pub fn record(&mut self, address: usize, bytes: usize, event: Event) {
        let mut rival = None;
        for byte in address..address + bytes {
            let history = self.history.entry(byte).or_default();
            let conflicts = |old: &&Event| (old.kind != event.kind || old.kind == Kind::Write) && !old.precedes(&event);
            rival = rival.or(history.iter().find(conflicts).copied());
            history.retain(|old| old.kind != event.kind || !old.precedes(&event));
            if history.iter().filter(|old| old.kind == event.kind).count() < MOST_KEPT {
                history.push(event);
            }
        }
        if self.found.last().is_none_or(|last| last.address != address) {
            self.found.extend(rival.map(|rival| Race { address, events: [rival, event] }));
        }
    }

    /// For memory that the next block gets anew.
    pub fn forget(&mut self, bytes: std::ops::Range<usize>) {
        for byte in bytes {
            self.history.remove(&byte);
        }
    }
}
