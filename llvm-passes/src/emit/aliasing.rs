//! Tells LLVM what the analysis knows: that data, shadows and the tape are apart, and so are objects.

use std::cell::RefCell;

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Interface;
use crate::analysis::{Action, Analysis, ObjectId, Origin};
use crate::ir::{Metadata, Module, Value};
use crate::linear::Linearised;

/// Objects share groups past this, since each access lists every group that it is not in.
const GROUPS: usize = 15;
/// Memory that may have several names.
const OUTSIDE: usize = GROUPS;
const SHADOW: usize = GROUPS + 1;
const TAPE: usize = 2 * SHADOW;

pub struct Scopes<'a> {
    analysis: &'a Analysis,
    module: Module,
    scopes: Vec<Metadata>,
    /// For each object, the group of its data and of its shadow.
    groups: IndexVec<ObjectId, [usize; 2]>,
    lists: RefCell<FxHashMap<u64, [Metadata; 2]>>,
}

impl<'a> Scopes<'a> {
    pub fn of(analysis: &'a Analysis, interface: &Interface) -> Self {
        let module = analysis.program.module;
        let domain = module.metadata_list(&[module.metadata_text(&format!("adjoin {}", interface.name))]);
        let scope = |index| {
            module.metadata_list(&[module.metadata_text(&format!("adjoin {} {index}", interface.name)), domain])
        };
        let mut next = 0;
        let mut group = |(id, object): (ObjectId, Origin)| {
            let is_private = object.is_own() && !analysis.escaped.contains(&id);
            let is_restricted = object.parameter().is_some_and(|at| interface.restricted[at])
                && analysis.points_to.objects[id].exposed.is_empty();
            next += usize::from(is_private || is_restricted);
            [is_private || is_restricted, is_private].map(|is_alone| if is_alone { next % GROUPS } else { OUTSIDE })
        };
        let groups = analysis
            .points_to
            .objects
            .iter_enumerated()
            .map(|(id, object)| (id, object.origin))
            .map(&mut group)
            .collect();
        Self { analysis, module, scopes: (0..=TAPE).map(scope).collect(), groups, lists: RefCell::default() }
    }

    fn tag(&self, access: Value, members: u64) {
        if members == 0 {
            return;
        }
        let list = |wanted: bool| {
            let chosen = (0..).zip(&self.scopes).filter(|(index, _)| (members >> index & 1 == 1) == wanted);
            self.module.metadata_list(&chosen.map(|(_, &scope)| scope).collect::<Vec<_>>())
        };
        let [inside, outside] = *self.lists.borrow_mut().entry(members).or_insert_with(|| [true, false].map(list));
        access.set_metadata("alias.scope", Some(inside));
        access.set_metadata("noalias", Some(outside));
    }

    pub fn tag_data(&self, access: Value, objects: impl Iterator<Item = ObjectId>) {
        self.tag(access, objects.fold(0, |members, object| members | 1 << self.groups[object][0]));
    }

    /// Only for accesses that never fall on the data itself.
    pub fn tag_shadow(&self, access: Value, objects: &[ObjectId]) {
        self.tag(access, objects.iter().fold(0, |members, &object| members | 1 << (SHADOW + self.groups[object][1])));
    }

    pub fn tag_tape(&self, access: Value) {
        self.tag(access, 1 << TAPE);
    }

    pub fn tag_program(&self, linearised: &Linearised) {
        let points_to = &self.analysis.points_to;
        for &step in self.analysis.steps.iter().filter(|step| matches!(step.action, Action::Load | Action::Store)) {
            let (read, written) = points_to.accesses(step);
            self.tag_data(step.instruction, read.iter().chain(&written).flat_map(|access| access.objects()));
        }
        for (&access, (_, followed)) in &linearised.shadow_accesses {
            if !followed.objects().any(|object| points_to.origin(object).is_behind_pointer()) {
                self.tag_shadow(access, &followed.objects().collect::<Vec<_>>());
            }
        }
    }
}
