//! Chooses the stores to global memory that wait until the reverse sweep no longer reads what they replace.
//!
//! A store outside loops waits for the end of the kernel. A store whose address no other iteration uses waits for
//! the reverse of its own, which fuses the two sweeps: the first is left with nothing to do.

use indexmap::IndexSet;

use super::Subject;
use super::layout::{Layout, Pattern};
use super::memory::{DeviceAccess, Memory, Space};
use super::ownership::Ownership;
use super::polynomial::Counter;
use super::stand_ins::{is_barrier, is_warp_barrier};
use crate::ir::{Op, Value};

/// A store and another access that must not meet across iterations, which is tested when the kernel starts.
pub struct Separation {
    pub patterns: [Pattern; 2],
    /// What tells the iterations apart, if the two are to one array.
    pub in_step: Option<Layout>,
}

#[derive(Default)]
pub struct Postponed {
    /// In order.
    pub stores: IndexSet<Value>,
    pub separations: Vec<Separation>,
}

impl Postponed {
    pub fn of(subject: &Subject, memory: &Memory, ownership: &Ownership, fuses: bool) -> Self {
        let (cfg, mut chosen) = (subject.cfg(), Self::default());
        let has = |test: fn(Value) -> bool| cfg.instructions().into_iter().any(test);
        // The end of a kernel can make up for a block's barriers with one more, but not for a warp's.
        if !subject.is_active() || has(is_warp_barrier) || (has(is_barrier) && !subject.is_kernel()) {
            return chosen;
        }
        let is_candidate = |write: &&DeviceAccess| {
            let is_plain = write.at.op() == Op::Store && !subject.stand_ins.is_extremum(write.at);
            write.writes && write.space == Space::Global && is_plain
        };
        for write in memory.touches.iter().rev().filter(is_candidate) {
            let rivals =
                || memory.touches.iter().filter(|other| other.at != write.at && memory.may_alias(write, other));
            if cfg.scope_of(write.at).is_none() {
                let is_last = rivals().all(|other| other.order < write.order || chosen.stores.contains(&other.at));
                let helps = rivals().any(|other| !other.writes && cfg.scope_of(other.at).is_some());
                chosen.stores.extend((is_last && helps).then_some(write.at));
            } else if fuses
                && !has(is_barrier)
                && let Some(separations) = chosen.fuse(subject, ownership, write, rivals())
            {
                chosen.stores.insert(write.at);
                chosen.separations.extend(separations);
            }
        }
        chosen.stores.reverse();
        chosen
    }

    /// What must be checked for a store in a loop to wait, if it can.
    fn fuse<'a>(
        &self,
        subject: &Subject,
        ownership: &Ownership,
        write: &DeviceAccess,
        rivals: impl Iterator<Item = &'a DeviceAccess>,
    ) -> Option<Vec<Separation>> {
        let cfg = subject.cfg();
        let (own, id) = (ownership.pattern(write)?, cfg.scope_of(write.at)?);
        let iterations: Vec<_> = cfg.nest(Some(id)).map(Counter::Iteration).collect();
        let separation = |other: Pattern, may_be_same: bool| {
            let patterns = [own.clone(), other];
            let in_step = Layout::of(&patterns, &iterations).filter(|layout| may_be_same && layout.absent.is_empty());
            (in_step.is_some() || patterns[1].parameter != own.parameter).then_some(Separation { patterns, in_step })
        };
        let of_rival = |rival: &DeviceAccess| {
            let is_in_order =
                rival.order < write.order || (self.stores.contains(&rival.at) && cfg.scope_of(rival.at) == Some(id));
            separation(ownership.pattern(rival)?, is_in_order && cfg.contains(id, rival.at.block()))
        };
        [separation(own.clone(), true)].into_iter().chain(rivals.map(of_rival)).collect()
    }
}
