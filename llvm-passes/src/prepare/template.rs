//! Copies each function that a request reaches, lowers it, inlines into it and optimises it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::reaching;
use super::openmp::{lower_atomics, lower_openmp};
use super::reshape::{complex_products, recurrences, recursion};
use super::tables::{self, Tables};
use super::{aggregates, closures, faer, fortran, lower, shortcuts, signature, signgam, threads};
use crate::ir::{Block, FloatKind, Function, Module, Op, Optimiser, Type, Value, demangle};
use crate::known::library::fortran::is_routine;
use crate::known::library::{Effect, effect_of};
use crate::known::marks::{GENERATED, is_noted};
use crate::known::math::Rule;
use crate::known::openmp;
use crate::known::supplied::{Choice, has_rule};
use crate::model::limits::{
    DEEPEST_CALL, INLINING_ROUNDS, LARGEST_ACCESSOR, LARGEST_INLINED, LARGEST_INLINED_INTO, LARGEST_PROGRAM,
    LARGEST_SIMPLIFIED, MOST_INLINED_OF_ONE,
};
use crate::model::{Diagnostic, Kind, Mode};
use crate::runtime;

const TIDY: &str = "sroa<modify-cfg>,early-cse,instsimplify,simplifycfg";
/// Short loops are unrolled whole. Peeling one would double its code, and leave its vectors a scalar remainder.
const SIMPLIFY: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion),\
    loop-unroll<O2;no-partial;no-peeling;no-profile-peeling;no-runtime;no-upperbound>,\
    sroa<modify-cfg>,gvn,sccp,instcombine<no-verify-fixpoint>,loop-mssa(licm),adce,simplifycfg";

/// The TBAA name of a load that had a float type and no other name.
pub const WAS_FLOAT: &str = "adjoin float";
/// The same in unoptimised code, where such a load cannot be moving a pointer.
pub const IS_FLOAT: &str = "adjoin source float";

#[derive(Clone)]
pub struct Template {
    /// The demangled name of the original.
    pub name: String,
    /// Whether an exception that leaves the function may be caught inside the request.
    pub is_caught: bool,
    /// Zero until the template is finished.
    pub size: usize,
    never_returns: bool,
    /// Most of a model of flang's runtime falls away beside the descriptors that it is given.
    is_always_inlined: bool,
}

/// Replaces the requests inside a private copy of a function, which has this name in messages.
pub type ServeNested = fn(Function, &str, Settings) -> Result<(), Diagnostic>;

#[derive(Clone, Copy)]
pub struct Settings {
    pub inlines: bool,
    pub diagnoses: bool,
    /// Whether the threads that are started run one after another.
    pub threads_take_turns: bool,
    pub rules: Choice,
    /// The driver's, since a request runs through all the phases.
    pub serve_nested: ServeNested,
}

pub struct Templates {
    pub optimiser: Optimiser,
    plain_optimiser: Optimiser,
    pub settings: Settings,
    by_original: FxHashMap<(Function, bool, bool), Function>,
    pub known: FxHashMap<Function, Template>,
    pub total_size: usize,
    depth: usize,
    pub tables: Tables,
    has_faer: bool,
}

/// The blocks from which the request may still finish.
pub fn live_blocks(function: Function, is_caught: bool) -> FxHashSet<Block> {
    let unwinds = |at: &Value| at.op() == Op::Resume || (at.op() == Op::Call && at.may_unwind());
    let leaves = |block: &Block| {
        block.terminator().op() == Op::Return || (is_caught && block.instructions().iter().any(unwinds))
    };
    reaching(function.blocks().into_iter().filter(leaves).collect())
}

fn too_large(what: String) -> Diagnostic {
    Diagnostic::new(
        Kind::TooLarge,
        what,
        "differentiate a smaller part, or wrap inactive calls in __adjoin_call_inactive",
    )
}

/// One that a host has inlined still shows by its tape.
fn is_derivative(callee: Function) -> bool {
    (callee.text_attribute(GENERATED).is_some() && !crate::known::declared::is_inactive(callee))
        || callee.name() == "__adjoin_begin"
}

/// A tape hides its data, and the tests for a zero adjoint would drop terms of a second derivative.
fn nested_derivative() -> Diagnostic {
    Diagnostic::unsupported(
        "this derivative was generated earlier, in a form that cannot be differentiated again",
        "make both requests in one file, or wrap the inner one in __adjoin_call_inactive if it is constant here",
    )
}

/// Inlining must not move instructions into a function that is compiled without them.
pub(super) fn may_hold(caller: Function, callee: Function) -> bool {
    let features = |function: Function| function.text_attribute("target-features").unwrap_or_default();
    let available = features(caller);
    features(callee).split(',').all(|needed| !needed.starts_with('+') || available.split(',').any(|has| has == needed))
}

impl Templates {
    pub fn new(module: Module, settings: Settings) -> Self {
        Self {
            optimiser: Optimiser::new(module),
            plain_optimiser: Optimiser::for_plain_machine(module),
            settings,
            by_original: FxHashMap::default(),
            known: FxHashMap::default(),
            total_size: 0,
            depth: 0,
            tables: Tables::default(),
            has_faer: faer::has_assembly_kernels(module),
        }
    }

    /// What runs inside a parallel region has templates of its own.
    pub fn template_of(
        &mut self,
        original: Function,
        is_caught: bool,
        is_in_region: bool,
    ) -> Result<Function, Diagnostic> {
        let is_caught = is_caught && !original.has_attribute("nounwind");
        if let Some(&known) = self.by_original.get(&(original, is_caught, is_in_region)) {
            return Ok(known);
        }
        self.total_size += original.instructions().len();
        if self.total_size > LARGEST_PROGRAM {
            return Err(too_large(format!("the function and its callees have over {LARGEST_PROGRAM} instructions")));
        }
        if self.depth == DEEPEST_CALL {
            return Err(too_large(format!("calls are nested over {DEEPEST_CALL} deep")));
        }
        if is_derivative(original) {
            return Err(nested_derivative());
        }
        original.number_labels();
        let body = shortcuts::without_shortcuts(original).or_else(|| tables::dispatcher(original)).unwrap_or(original);
        let copy = signature::plain_copy(if self.settings.inlines { self.reshaped(body) } else { body });
        let name = demangle(shortcuts::first_name(original.name().trim_start_matches("__adjoin_model_")));
        (self.settings.serve_nested)(copy, &name, self.settings)?;
        super::rayon::keep_ranges_whole(copy, original, &name);
        if self.settings.diagnoses {
            lower::pin_equalities(copy);
        }
        if is_in_region {
            openmp::put_in_region(copy);
        }
        self.by_original.insert((original, is_caught, is_in_region), copy);
        let is_always_inlined = runtime::modelled_by(original).is_some_and(|routine| {
            is_routine(&routine) || ["mpi_", "in_turn_", "once_in_"].iter().any(|start| routine.starts_with(start))
        });
        self.known.insert(copy, Template { name, is_caught, size: 0, never_returns: false, is_always_inlined });
        self.tables.note_template(original, copy);
        self.depth += 1;
        self.finish(copy, is_caught, if original.has_attribute("optnone") { IS_FLOAT } else { WAS_FLOAT })?;
        self.depth -= 1;
        let never_returns = live_blocks(copy, is_caught).is_empty();
        self.known
            .entry(copy)
            .and_modify(|known| (known.size, known.never_returns) = (copy.instructions().len(), never_returns));
        Ok(copy)
    }

    /// Undoes what the host did that slows the reverse sweep, while attributes still say what cannot alias.
    fn reshaped(&self, original: Function) -> Function {
        if original.module().is_device_code() {
            return original;
        }
        let function = recursion::without_tail_loop(original).unwrap_or(original);
        if !recurrences::may_carry_loads(function) {
            return function;
        }
        let clone = function.clone_as(function.signature(), &function.name());
        recurrences::reload_carried(clone, &self.optimiser);
        clone
    }

    fn finish(&mut self, function: Function, is_caught: bool, float_label: &str) -> Result<(), Diagnostic> {
        for instruction in function.instructions() {
            instruction.scrub_metadata();
            instruction.forbid_tail_call();
            // The optimiser may turn the load into one of an integer.
            if instruction.op() == Op::Load
                && instruction.ty().float_kind().is_some()
                && instruction.tbaa_fields().is_empty()
            {
                instruction.set_metadata("tbaa", Some(function.module().type_label(float_label)));
            }
        }
        super::sve::lower(function, &self.known[&function].name, &self.optimiser)?;
        let Choice { custom, is_plain } = self.settings.rules;
        super::scratch::lower(function, custom == Some(Mode::Forward) && !is_plain);
        super::variants::lower(function);
        closures::lower(function);
        fortran::state_plain_types(function.module(), Some(function));
        lower::clear_declared_objects(function);
        lower_openmp(function);
        lower::lower_calls(function);
        signgam::add_stores(function);
        self.optimiser.run(function, TIDY);
        if self.settings.inlines && complex_products::straighten_products(function) {
            self.optimiser.run(function, TIDY);
        }
        lower_atomics(function);
        if self.has_faer {
            faer::hide_features(function);
            self.optimiser.run(function, TIDY);
        }
        super::rust_threads::lower_futexes(function, self.settings.threads_take_turns);
        let mut passed_over = FxHashSet::default();
        // Inlining turns calls through pointers into direct ones, which the next round takes up.
        for round in 0.. {
            if self.settings.threads_take_turns {
                threads::run_in_turn(function, &self.known[&function].name)?;
            }
            let calls = self.call_templates(function, is_caught, &mut passed_over)?;
            if round > 0 && calls.is_empty() {
                break;
            }
            if round < INLINING_ROUNDS {
                self.inline(function, calls);
                self.optimiser
                    .run(function, if function.instructions().len() < LARGEST_SIMPLIFIED { SIMPLIFY } else { TIDY });
                if lower::answer_hints(function, false) {
                    self.optimiser.run(function, TIDY);
                }
            }
            lower::lower_calls(function);
        }
        if function.instructions().iter().any(|call| call.callee_name().starts_with("llvm.masked.")) {
            let features = function.text_attribute("target-features");
            function.remove_attribute("target-features");
            self.plain_optimiser.run(function, "scalarize-masked-mem-intrin");
            if let Some(features) = features {
                function.set_text_attribute("target-features", &features);
            }
        }
        // The lanes of such a vector are packed, unlike long doubles in an array.
        let is_packed = |ty: Type| ty.is_vector() && ty.float_kind() == Some(FloatKind::Extended);
        if function.instructions().iter().any(|at| is_packed(at.ty())) {
            self.plain_optimiser.run(function, "scalarizer<load-store>");
        }
        function.remove_unreachable_blocks();
        if self.settings.threads_take_turns {
            threads::lower_atomics(function);
        }
        lower::lower_blends(function);
        super::half_words::load_apart(function);
        aggregates::split(function);
        self.optimiser.run(function, "adce");
        Ok(())
    }

    /// The body to use for a call, unless the callee is known by name or has none.
    fn body_for(&self, call: Value) -> Option<Function> {
        let callee = call.callee().filter(|callee| !self.known.contains_key(callee) && effect_of(*callee).is_none())?;
        let callee = self.settings.rules.loops_for(callee).unwrap_or(callee);
        // A call through a pointer may turn out to be of such a routine.
        let callee = self.settings.threads_take_turns.then(|| threads::model_of(callee)).flatten().unwrap_or(callee);
        if crate::known::declared::is_inactive(callee)
            || (openmp::is_thread_library(callee) && !(self.settings.threads_take_turns && threads::has_model(callee)))
            || has_rule(callee, self.settings.rules.custom)
            || Rule::of(call).is_some()
        {
            return None;
        }
        let callee = faer::model_for(call, callee).unwrap_or(callee);
        let body = if callee.has_body() { Some(callee) } else { runtime::model(callee.module(), &callee.name()) };
        body.filter(|&body| !body.is_interposable() && signature::call_fits(call, body))
    }

    /// Makes a direct call use its callee's template, and returns the new call.
    pub fn call_template(&mut self, call: Value, is_caught: bool) -> Result<Option<Value>, Diagnostic> {
        let Some(original) = self.body_for(call) else { return Ok(None) };
        let template = self.template_of(original, is_caught, openmp::calls_into_region(call, original))?;
        Ok(Some(signature::call_plain_copy(call, original, template)))
    }

    fn call_templates(
        &mut self,
        function: Function,
        is_caught: bool,
        passed_over: &mut FxHashSet<Function>,
    ) -> Result<Vec<Value>, Diagnostic> {
        let live = live_blocks(function, is_caught);
        let mut calls = Vec::new();
        for call in function.instructions().into_iter().filter(|call| call.is_call()) {
            if let Some(callee) = call.callee().filter(|&callee| effect_of(callee) == Some(Effect::Jump)) {
                return Err(crate::model::jump(call, &callee.name(), &self.known[&function].name));
            }
            self.tables.specialise(call, |copy| self.optimiser.run(copy, &[SIMPLIFY; 3].join(",")));
            if live.contains(&call.block()) && call.callee().is_some_and(is_derivative) {
                return Err(nested_derivative().through(call, &self.known[&function].name));
            }
            if live.contains(&call.block()) && call.callee().is_some_and(|callee| !passed_over.contains(&callee)) {
                let reaches_handler = call.op() == Op::Invoke && live.contains(&call.block().successors()[1]);
                calls.push((call, reaches_handler || (is_caught && call.op() == Op::Call)));
            }
        }
        let mut replaced = Vec::new();
        for (call, is_caught) in calls {
            let name = self.known[&function].name.clone();
            match self.call_template(call, is_caught).map_err(|refusal| refusal.through(call, &name))? {
                Some(new) => replaced.push(new),
                None => passed_over.extend(call.callee().filter(|callee| !callee.has_body())),
            }
        }
        Ok(replaced)
    }

    fn inline(&self, function: Function, calls: Vec<Value>) {
        let (mut size, mut counts) = (function.instructions().len(), FxHashMap::<_, usize>::default());
        for call in &calls {
            *counts.entry(call.callee()).or_default() += 1;
        }
        for call in calls.into_iter().rev() {
            let Some(callee) = call.callee().filter(|&callee| openmp::Role::of(callee).is_none()) else { continue };
            let template = &self.known[&callee];
            let is_repeated =
                template.size > LARGEST_ACCESSOR && template.size * counts[&Some(callee)] > MOST_INLINED_OF_ONE;
            let fits = (1..=LARGEST_INLINED).contains(&template.size) && size < LARGEST_INLINED_INTO && !is_repeated;
            // Inlining a function that never returns is what shows that the path is a dead end.
            let folds = template.is_always_inlined && size < LARGEST_SIMPLIFIED;
            if (template.never_returns || folds || (self.settings.inlines && fits && !self.tables.takes_table(callee)))
                && may_hold(function, callee)
                && (is_noted(function) || !is_noted(callee))
                && call.inline()
            {
                size += template.size;
            }
        }
    }
}
