//! Shows the analyses what a ruled call does to memory, by volatile loads and stores in front of it.
//!
//! These *ghosts* never run. They get no derivative code, and are erased when the sweeps are emitted.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ParameterKind, Region, SuppliedRule, builtin, custom};
use crate::analysis::{Action, Offsets};
use crate::ir::{Builder, FloatKind, Function, Value};
use crate::known::declared::sweeps_of;
use crate::known::supplied::has_rule;
use crate::model::{Diagnostic, Mode};
use crate::prepare::{Program, ServeNested};

/// The accesses that stand for one region.
#[derive(Clone, Copy)]
pub struct Ghost {
    pub load: Option<Value>,
    pub store: Option<Value>,
    /// The load of the last pointer on the region's path.
    pub link: Option<Value>,
}

pub struct Outline {
    pub call: Value,
    pub rule: Rc<SuppliedRule>,
    /// A float that stands for everything inside: all inputs flow into it, and all outputs from it.
    pub hub: Value,
    /// One for each region of the rule.
    pub ghosts: Vec<Ghost>,
    /// All that was added, in order.
    pub added: Vec<Value>,
}

#[derive(Clone, Default)]
pub struct Outlines {
    mode: Mode,
    has_custom_rules: bool,
    /// Judged before there are any ghosts.
    usual_format: Option<FloatKind>,
    rules: FxHashMap<Function, Rc<SuppliedRule>>,
    by_call: IndexMap<Value, Rc<Outline>>,
    by_ghost: FxHashMap<Value, Rc<Outline>>,
    /// The placeholders that ghosts use as offsets.
    offsets: FxHashMap<Value, Offsets>,
}

/// Double, unless the program computes in single precision alone.
fn usual_format(program: &Program) -> FloatKind {
    let instructions = program.bodies.iter().flat_map(|body| body.cfg.instructions());
    let kinds: FxHashSet<_> =
        instructions.flat_map(|at| at.operands().chain([at])).filter_map(|value| value.ty().float_kind()).collect();
    if kinds.contains(&FloatKind::Float) && !kinds.contains(&FloatKind::Double) {
        FloatKind::Float
    } else {
        FloatKind::Double
    }
}

impl Outline {
    pub fn regions(&self) -> impl Iterator<Item = (&Region, Ghost)> {
        self.rule.regions.iter().zip(self.ghosts.iter().copied())
    }

    /// The address and the size of what a ghost of a repeatable call stands for.
    pub fn extent_of(&self, access: Value) -> (Value, Value) {
        let (region, _) =
            self.regions().find(|(_, ghost)| [ghost.load, ghost.store].contains(&Some(access))).expect("it is a ghost");
        (self.argument(region.parameter), self.argument(region.bytes.expect("a repeatable rule gives its sizes")))
    }

    pub fn inputs(&self) -> impl Iterator<Item = Value> {
        let floats =
            self.call.arguments().into_iter().zip(&self.rule.roles).filter(|(_, role)| **role == ParameterKind::Float);
        floats.map(|(argument, _)| argument).chain(self.ghosts.iter().filter_map(|ghost| ghost.load))
    }

    pub fn outputs(&self) -> impl Iterator<Item = Value> {
        self.ghosts.iter().filter_map(|ghost| Some(ghost.store?.operand(0))).chain([self.call])
    }

    pub fn argument(&self, parameter: usize) -> Value {
        self.call.operand(parameter as u32)
    }
}

impl Outlines {
    pub fn new(mode: Mode, has_custom_rules: bool) -> Self {
        Self { mode, has_custom_rules, ..Self::default() }
    }

    pub fn of(&self, call: Value) -> Option<&Rc<Outline>> {
        self.by_call.get(&call)
    }

    /// The outline that an instruction was added for.
    pub fn around(&self, instruction: Value) -> Option<&Outline> {
        self.by_ghost.get(&instruction).map(Rc::as_ref)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Outline> {
        self.by_call.values().map(Rc::as_ref)
    }

    /// What a ruled call does, or an offset that was added for one.
    pub fn action_of(&self, instruction: Value) -> Option<Action> {
        self.of(instruction).map(|_| Action::Ruled).or(self.offsets.get(&instruction).copied().map(Action::Among))
    }

    /// Forgets the other calls, before they are erased.
    pub fn retain(&mut self, stays: impl Fn(Value) -> bool) {
        self.by_call.retain(|&call, _| stays(call));
        self.by_ghost.retain(|&ghost, _| stays(ghost));
        self.offsets.retain(|&offset, _| stays(offset));
    }

    /// Outlines the ruled calls that have no outline yet.
    pub fn add_all(&mut self, program: &Program) -> Result<(), Diagnostic> {
        self.usual_format.get_or_insert_with(|| usual_format(program));
        let mut instructions = program.bodies.iter().flat_map(|body| body.cfg.instructions());
        instructions
            .try_for_each(|call| self.add(call, program.serve_nested).map_err(|refusal| program.locate(refusal, call)))
    }

    fn add(&mut self, call: Value, serve_nested: ServeNested) -> Result<(), Diagnostic> {
        let Some(callee) = call
            .callee()
            .filter(|&callee| has_rule(callee, self.has_custom_rules.then_some(self.mode)) && self.of(call).is_none())
        else {
            return Ok(());
        };
        if !self.rules.contains_key(&callee) {
            let rule = match sweeps_of(callee, self.mode) {
                Some(sweeps) => {
                    custom::rule(callee, &sweeps, self.mode, self.usual_format.expect("it was judged"), serve_nested)?
                }
                None => builtin::rule(callee, self.mode),
            };
            self.rules.insert(callee, Rc::new(rule));
        }
        let rule = self.rules[&callee].clone();
        if call.ty() != callee.signature().result()
            || !call.arguments().into_iter().map(Value::ty).eq(callee.signature().parameters())
        {
            let cause = format!("the call of `{}` does not match its definition", rule.name);
            return Err(Diagnostic::unsupported(cause, "declare it with its real parameter types"));
        }
        if callee.module().is_device_code() {
            let cause = format!("the rule for `{}` cannot be used in device code", rule.name);
            return Err(Diagnostic::unsupported(cause, "let its body be differentiated"));
        }
        let outline = Rc::new(self.draw(call, rule));
        self.by_ghost.extend(outline.added.iter().map(|&ghost| (ghost, outline.clone())));
        self.by_call.insert(call, outline);
        Ok(())
    }

    fn draw(&mut self, call: Value, rule: Rc<SuppliedRule>) -> Outline {
        let builder = Builder::before(call);
        let module = builder.module;
        let hub = builder.placeholder(FloatKind::Double.ty(module));
        // Like the rest, the hub must outlast passes that drop what is not used.
        builder.store(hub, module.pointer().zero()).make_volatile();
        let mut somewhere = |start: Value, among: Offsets| {
            let offset = builder.placeholder(module.integer(64));
            self.offsets.insert(offset, among);
            builder.offset(start, offset)
        };
        let mut links = Vec::new();
        let mut address_of = |region: &Region| {
            let start = region.path.iter().fold(call.operand(region.parameter as u32), |holder, &field| {
                let link = builder.load(module.pointer(), somewhere(holder, field));
                link.make_volatile();
                link
            });
            links.push((!region.path.is_empty()).then_some(start));
            let known = region.bytes.and_then(|at| call.operand(at as u32).as_integer());
            let last = known.map_or(i64::MAX, |bytes| (bytes - module.size(region.element) as i64).max(0));
            somewhere(start, region.at.within(i64::MIN, last).unwrap_or(region.at))
        };
        let addresses: Vec<_> = rule.regions.iter().map(&mut address_of).collect();
        let labelled = |access: Value, region: &Region| {
            let name = match region.element.float_kind() {
                Some(FloatKind::Double) => "double",
                Some(FloatKind::Float) => "float",
                _ => "omnipotent char",
            };
            access.make_volatile();
            access.set_metadata("tbaa", Some(module.type_label(name)));
            access
        };
        let places = || rule.regions.iter().zip(addresses.iter().copied());
        let load = |(region, address): (&Region, Value)| {
            region.reads.then(|| labelled(builder.load(region.element, address), region))
        };
        let loads: Vec<_> = places().map(load).collect();
        let store = |(region, address): (&Region, Value)| {
            region.writes.then(|| labelled(builder.store(builder.placeholder(region.element), address), region))
        };
        let ghosts = loads
            .into_iter()
            .zip(places().map(store))
            .zip(links)
            .map(|((load, store), link)| Ghost { load, store, link })
            .collect();
        let added = std::iter::successors(Some(hub), |at| at.next()).take_while(|&at| at != call).collect();
        Outline { call, rule, hub, ghosts, added }
    }
}
