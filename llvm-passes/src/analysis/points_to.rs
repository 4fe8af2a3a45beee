//! Where each pointer may point, and each integer that holds one.
//!
//! An inclusion-based analysis over sets of (object, offsets), blind to the order of instructions.
//! It tells callers apart because call sites have their own copies of their callees.

use index_vec::IndexVec;
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::action::Action;
use super::inactive::Conduct;
use super::objects::{Access, EXCEPTION, ObjectId, Origin, SCRAMBLED, TOKENS, Targets, WORLD};
use super::offsets::{Cells, Fact, Offsets, Span, UNBOUNDED};
use super::outside::Outside;
use super::overlaps::Overlap;
use super::reachable::Reachable;
use super::solver;
use super::summary::Summary;
use crate::ir::{Builder, Function, Module, Op, Value};
use crate::known::library::Effect;
use crate::model::Activity;
use crate::model::limits::{PATIENT_PRECISE_WORK, SPARE_PRECISE_WORK};
use crate::prepare::{BodyId, Program, ROOT};

/// Pointers further than this from a parameter all name one object.
const DEEPEST: u8 = 3;

pub struct Object {
    pub origin: Origin,
    pub size: Option<u64>,
    /// The pointers that the program or an initialiser puts in it.
    pub cells: Cells<Targets>,
    /// The bytes that unseen code may change.
    pub exposed: Vec<Span>,
    /// Whether that code may also follow the pointers in it.
    pub is_walked: bool,
    /// Whether unseen code may keep its address for a later call.
    pub is_kept: bool,
    /// For the caller's memory, the object that points to it.
    parent: Option<ObjectId>,
    pub(super) readers: FxHashSet<usize>,
}

pub struct PointsTo {
    module: Module,
    pub objects: IndexVec<ObjectId, Object>,
    pub targets: FxHashMap<Value, Targets>,
    by_origin: FxHashMap<Origin, ObjectId>,
    children: FxHashMap<(ObjectId, Offsets), ObjectId>,
    /// What a pointer of unknown origin may point to.
    pub(super) world: Targets,
    /// The pointers that are made from hidden addresses.
    pub(super) rebuilt: IndexSet<Value>,
    summaries: FxHashMap<Value, Summary>,
    conducts: FxHashMap<Function, Conduct>,
    /// If there is one, the facts are only of the blocks that it holds.
    pub(super) reachable: Option<Reachable>,
    /// Whether the solver ran out of work, so that large sets have lost their offsets.
    pub(super) may_be_blurred: bool,
}

/// How far the solver goes for precision.
#[derive(Clone, Copy, Default)]
pub struct Effort {
    /// Whether it follows only the branches that can be taken.
    pub prunes: bool,
    pub is_patient: bool,
}

/// A live instruction.
#[derive(Clone, Copy)]
pub struct Step {
    pub instruction: Value,
    pub body: BodyId,
    pub action: Action,
}

impl Step {
    /// The integers whose product is the bytes that an allocation or a stack slot asks for.
    pub fn size_factors(self) -> Vec<Value> {
        let (at, module) = (self.instruction, self.instruction.block().function().module());
        match self.action {
            Action::Library(Effect::Allocate { size }) => size.iter().map(|&index| at.operand(index as u32)).collect(),
            _ => vec![at.operand(0), module.word(module.size(at.allocated_type()))],
        }
    }

    /// Computes that product.
    pub fn allocated_bytes(self, builder: &Builder) -> Value {
        let mut bytes = builder.module.word(1);
        for factor in self.size_factors() {
            bytes = builder.binary(Op::Mul, bytes, builder.resize_unsigned(factor, bytes.ty()));
        }
        bytes
    }
}

pub fn copy_size(call: Value) -> u64 {
    call.operand(2).as_integer().map_or(UNBOUNDED, |bytes| (bytes as u64).min(UNBOUNDED))
}

impl PointsTo {
    pub fn solve(
        program: &Program,
        steps: &[Step],
        activities: &[Activity],
        outside: &Outside,
        joined: &IndexSet<Overlap>,
        Effort { prunes, is_patient }: Effort,
    ) -> Self {
        let (objects, targets, by_origin, children, rebuilt, summaries, conducts) = Default::default();
        let (module, world) = (program.module, Targets::one(WORLD, Offsets::ANY));
        let reachable = prunes.then(|| Reachable::among(steps));
        let mut facts = Self {
            module,
            objects,
            targets,
            by_origin,
            children,
            world,
            rebuilt,
            summaries,
            conducts,
            reachable,
            may_be_blurred: false,
        };
        assert_eq!([Origin::World, Origin::Exception].map(|origin| facts.object(origin, None)), [WORLD, EXCEPTION]);
        assert_eq!(TOKENS.map(|_| facts.add_object(Origin::Token, None)), TOKENS);
        let parameters = program.bodies[ROOT].function.parameters();
        for (parameter, &value) in parameters.iter().enumerate() {
            let object = match activities[parameter] {
                Activity::Dup if value.ty().float_kind().is_none() => {
                    facts.object(Origin::Shadowed { parameter, depth: 0 }, None)
                }
                _ if value.ty().is_pointer() => facts.object(Origin::Constant { parameter }, None),
                _ if value.ty() == module.size_type() => SCRAMBLED,
                _ => continue,
            };
            facts.targets.insert(value, Targets::one(object, Offsets::exactly(0)));
        }
        for &(anonymous, other) in joined {
            if let Origin::Global(global) = other {
                facts.of_constant(global);
            }
            let further = Targets::one(facts.by_origin[&other], Offsets::ANY);
            match anonymous.parameter() {
                Some(at) => facts.targets.entry(parameters[at]).or_default().absorb(&further),
                None => facts.world.absorb(&further),
            };
        }
        for &step in steps.iter() {
            facts.summarise(step);
        }
        let mut facts = solver::solve(
            program,
            steps,
            outside,
            facts,
            if is_patient { PATIENT_PRECISE_WORK } else { SPARE_PRECISE_WORK },
        );
        for targets in facts.targets.values_mut() {
            targets.drop_tokens();
        }
        for object in &mut facts.objects {
            object.cells.retain(|cell| {
                cell.fact.drop_tokens();
                !cell.fact.is_empty()
            });
        }
        facts
    }

    fn summarise(&mut self, step: Step) {
        let call = step.instruction;
        if matches!(step.action, Action::Unknown | Action::Library(Effect::Bookkeeping { .. })) {
            let is_visible = |callee: &Function| callee.has_body() && !callee.is_interposable();
            let inactive =
                call.callee().filter(|&callee| crate::known::declared::is_inactive(callee)).filter(is_visible);
            let conduct = inactive.map(|callee| &*self.conducts.entry(callee).or_insert_with(|| Conduct::of(callee)));
            self.summaries.insert(call, Summary::of(call, step.action, conduct));
        }
    }

    /// Unknown instructions have one, and so do calls that keep books.
    pub fn summary_of(&self, call: Value) -> Option<&Summary> {
        self.summaries.get(&call)
    }

    pub(super) fn can_open(&self, call: Value) -> bool {
        let callee = call.callee().filter(|callee| callee.signature() == call.call_signature());
        callee.and_then(|callee| self.conducts.get(&callee)).is_some_and(Conduct::can_be_opened)
    }

    /// The objects of the caller's that lead to this one.
    pub fn ancestors(&self, object: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(self.objects[object].parent, |&at| self.objects[at].parent)
    }

    fn add_object(&mut self, origin: Origin, size: Option<u64>) -> ObjectId {
        self.objects.push(Object {
            origin,
            size,
            cells: Cells::default(),
            exposed: Vec::new(),
            is_walked: false,
            is_kept: false,
            parent: None,
            readers: FxHashSet::default(),
        })
    }

    pub(super) fn object(&mut self, origin: Origin, size: Option<u64>) -> ObjectId {
        if let Some(&known) = self.by_origin.get(&origin) {
            return known;
        }
        let object = self.add_object(origin, size);
        self.by_origin.insert(origin, object);
        if let Origin::Global(global) = origin
            && let Some(initializer) = global.initializer()
        {
            self.initialise(object, 0, initializer);
        }
        object
    }

    fn initialise(&mut self, object: ObjectId, offset: u64, constant: Value) {
        if constant.is_constant_aggregate() && constant.ty().is_aggregate() {
            for (index, member) in (0..).zip(constant.operands()) {
                self.initialise(object, offset + self.module.member_offset(constant.ty(), index), member);
            }
        } else if let Some(targets) = Some(self.of_constant(constant)).filter(|targets| !targets.is_empty()) {
            let span = Span { at: Offsets::exactly(offset as i64), size: self.module.stored_size(constant.ty()) };
            self.objects[object].cells.add(span, &targets);
        }
    }

    pub(super) fn of_constant(&mut self, constant: Value) -> Targets {
        if let Some(known) = self.targets.get(&constant) {
            return known.clone();
        }
        let start = Offsets::exactly(0);
        let targets = if let Some(function) = constant.as_function() {
            Targets::one(self.object(Origin::Function(function), None), start)
        } else if constant.is_global_variable() {
            let size = constant.initializer().map(|_| self.module.size(constant.content_type()));
            Targets::one(self.object(Origin::Global(constant), size), start)
        } else if constant.op() == Op::Gep {
            let offset = constant.gep_offset(self.module).filter(|(_, terms)| terms.is_empty());
            self.of_constant(constant.operand(0))
                .moved(offset.map_or(Offsets::ANY, |(bytes, _)| Offsets::exactly(bytes)))
        } else if constant.is_constant_expression() || constant.is_constant_aggregate() || constant.aliasee().is_some()
        {
            let mut all = Targets::default();
            for operand in constant.operands() {
                all.absorb(&self.of_constant(operand));
            }
            if matches!(constant.op(), Op::Add | Op::Sub) { all.moved(Offsets::ANY) } else { all }
        } else {
            return Targets::default();
        };
        self.targets.insert(constant, targets.clone());
        targets
    }

    pub fn of(&self, value: Value) -> Option<&Targets> {
        self.targets.get(&value).filter(|targets| !targets.is_empty())
    }

    pub fn objects_of(&self, value: Value) -> impl Iterator<Item = ObjectId> {
        self.of(value).into_iter().flat_map(Targets::objects)
    }

    pub fn origin(&self, object: ObjectId) -> Origin {
        self.objects[object].origin
    }

    pub fn find(&self, origin: Origin) -> Option<ObjectId> {
        self.by_origin.get(&origin).copied()
    }

    /// The object that an instruction allocates.
    pub fn made_by(&self, instruction: Value) -> Option<ObjectId> {
        self.find(Origin::Stack(instruction)).or(self.find(Origin::Heap(instruction)))
    }

    /// Leaves out places that are outside their object.
    pub fn access(&self, pointer: Value, size: u64, alignment: u64) -> Access {
        let place = |(object, at): (ObjectId, Offsets)| {
            let Object { origin, size: extent, .. } = self.objects[object];
            let low = if origin.is_own() || extent.is_some() { 0 } else { Offsets::ANY.low };
            let high = extent
                .map_or(Offsets::ANY.high, |extent| extent as i64 - if size < UNBOUNDED { size as i64 } else { 1 });
            let at = at.aligned_to(alignment).within(low, high)?;
            let size = extent.map_or(size, |extent| size.min(extent - at.low as u64));
            (!matches!(origin, Origin::Function(_) | Origin::Token)).then_some((object, Span { at, size }))
        };
        Access {
            pointer,
            size,
            places: self.of(pointer).into_iter().flat_map(Targets::iter).filter_map(place).collect(),
        }
    }

    /// What an instruction reads, and what it writes.
    pub fn accesses(&self, step: Step) -> (Option<Access>, Option<Access>) {
        let at = step.instruction;
        let scalar = |pointer, value: Value| {
            self.access(at.operand(pointer), self.module.stored_size(value.ty()), at.alignment())
        };
        let block = |index| self.access(at.operand(index), copy_size(at), at.argument_alignment(index as usize));
        match step.action {
            Action::Load => (Some(scalar(0, at)), None),
            Action::Store => (None, Some(scalar(1, at.operand(0)))),
            Action::Library(Effect::Copy) => (Some(block(1)), Some(block(0))),
            Action::Library(Effect::Fill) => (None, Some(block(0))),
            _ => (None, None),
        }
    }

    /// The objects given, and all that they point to.
    pub fn reachable_from(&self, start: impl IntoIterator<Item = ObjectId>) -> FxHashSet<ObjectId> {
        self.reachable_within(start, |_| true)
    }

    /// The same, by way of some objects only.
    pub fn reachable_within(
        &self,
        start: impl IntoIterator<Item = ObjectId>,
        is_allowed: impl Fn(ObjectId) -> bool,
    ) -> FxHashSet<ObjectId> {
        let mut found: FxHashSet<_> = start.into_iter().filter(|&object| is_allowed(object)).collect();
        let mut pending: Vec<_> = found.iter().copied().collect();
        while let Some(object) = pending.pop() {
            let held = self.objects[object].cells.iter().flat_map(|cell| cell.fact.objects());
            pending.extend(held.filter(|&next| is_allowed(next) && found.insert(next)));
        }
        found
    }

    /// For the caller's memory: the parameter, and the offsets of the pointers that lead from it to the object.
    pub(super) fn path_to(&self, object: ObjectId) -> Option<(usize, Vec<Offsets>)> {
        let Origin::Shadowed { parameter, .. } = self.origin(object) else { return None };
        let Some((&(parent, field), _)) = self.children.iter().find(|(_, child)| **child == object) else {
            return Some((parameter, Vec::new()));
        };
        Some((parameter, [self.path_to(parent)?.1, vec![field]].concat()))
    }

    /// Whether a word is a slot in a table of functions that lacks only a `const`. Should other code have changed it,
    /// a call through it stops the program, as does an edge that was taken never to be used.
    fn holds_method(&self, object: ObjectId, at: Offsets, outside: &Outside, global: Value) -> bool {
        let is_function = |object| matches!(self.origin(object), Origin::Function(_));
        let mut cells = self.objects[object].cells.iter().filter(|cell| cell.span.at == at);
        cells.any(|cell| cell.fact.objects().all(is_function)) && outside.is_never_assigned(global)
    }

    /// What a pointer that was in an object before the request began may point to.
    pub(super) fn initial_targets(
        &mut self,
        object: ObjectId,
        at: Offsets,
        read_by: &Access,
        outside: &Outside,
    ) -> Targets {
        // One instruction that reads an object and its ancestor walks a list or a tree, whose nodes are alike.
        let object = self
            .ancestors(object)
            .filter(|&above| read_by.objects().any(|read| read == above))
            .last()
            .unwrap_or(object);
        match self.origin(object) {
            Origin::Shadowed { depth: DEEPEST, .. } => Targets::one(object, Offsets::exactly(0)),
            Origin::Shadowed { parameter, depth } => {
                let field = Offsets::new(i64::MIN.into(), i64::MAX.into(), at.stride, at.residue).unwrap_or(at);
                let child = match self.children.get(&(object, field)) {
                    Some(&known) => known,
                    None => self.add_object(Origin::Shadowed { parameter, depth: depth + 1 }, None),
                };
                self.objects[child].parent = Some(object);
                self.children.insert((object, field), child);
                Targets::one(child, Offsets::exactly(0))
            }
            Origin::Global(global) if global.is_read_only_global() && global.initializer().is_some() => {
                Targets::default()
            }
            Origin::Global(global) if self.reachable.is_some() && self.holds_method(object, at, outside, global) => {
                Targets::default()
            }
            origin if let Some(private) = outside.private_memory(origin) => {
                Targets::one(self.object(private, None), Offsets::ANY)
            }
            origin if origin.is_own() => Targets::default(),
            _ => self.world.clone(),
        }
    }
}
