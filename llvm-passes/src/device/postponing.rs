//! Chooses the stores to global memory that wait until the reverse sweep no longer reads what they replace.
//!
//! A store outside loops waits for the end of the kernel. A store of a grid-stride loop waits for the
//! reverse of its own iteration, which fuses the two sweeps: the first is left with nothing to do.

use indexmap::IndexSet;

use super::Subject;
use super::memory::{DeviceAccess, Memory, Space};
use super::ownership::{AffineAddress, Ownership};
use super::stand_ins::{is_barrier, is_warp_barrier};
use crate::ir::{Op, Value};

/// Two accesses through different parameters that must not meet, which is checked when the kernel starts.
pub struct Separation {
    pub store: Value,
    pub patterns: [AffineAddress; 2],
    /// Whether it also does if the two parameters are the same array.
    pub allows_same: bool,
}

#[derive(Default)]
pub struct Postponed {
    /// In order.
    pub stores: IndexSet<Value>,
    pub separations: Vec<Separation>,
}

impl Postponed {
    pub fn of(subject: &Subject, memory: &Memory, ownership: &Ownership) -> Self {
        let (cfg, mut chosen) = (subject.cfg(), Self::default());
        let has = |test: fn(Value) -> bool| cfg.instructions().into_iter().any(test);
        // The end of a kernel can make up for a block's barriers with one more, but not for a warp's.
        if !subject.is_active() || has(is_warp_barrier) || (has(is_barrier) && !subject.is_kernel()) {
            return chosen;
        }
        let is_candidate =
            |write: &&DeviceAccess| write.writes && write.space == Space::Global && write.at.op() == Op::Store;
        for write in memory.touches.iter().rev().filter(is_candidate) {
            let rivals =
                || memory.touches.iter().filter(|other| other.at != write.at && memory.may_alias(write, other));
            if cfg.scope_of(write.at).is_none() {
                let is_last = rivals().all(|other| other.order < write.order || chosen.stores.contains(&other.at));
                let helps = rivals().any(|other| !other.writes && cfg.scope_of(other.at).is_some());
                chosen.stores.extend((is_last && helps).then_some(write.at));
            } else if let Some(separations) =
                chosen.fuse(subject, ownership, write, rivals()).filter(|_| !has(is_barrier))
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
        let id = cfg.scope_of(write.at).filter(|&id| cfg.parent(id).is_none())?;
        let own = ownership.pattern(write).filter(|own| own.keeps_threads_apart(own))?;
        own.index.filter(|&index| ownership.grid_stride(index).is_some() && cfg.scope_of(index) == Some(id))?;
        let mut separations = Vec::new();
        for rival in rivals {
            let other = ownership.pattern(rival)?;
            let is_in_step = other.index == own.index
                && own.keeps_threads_apart(&other)
                && (rival.order < write.order || self.stores.contains(&rival.at));
            if other.parameter != own.parameter && own.bounds.is_some() && other.bounds.is_some() {
                separations.push(Separation {
                    store: write.at,
                    patterns: [own.clone(), other],
                    allows_same: is_in_step,
                });
            } else if other.parameter != own.parameter || !is_in_step {
                return None;
            }
        }
        Some(separations)
    }
}
