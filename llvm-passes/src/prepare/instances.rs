//! Gives call sites their own copies of templates, and resolves calls through pointers.

use index_vec::IndexVec;
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::{Cfg, reaching};
use super::dispatch::Dispatchers;
use super::reshape::apart::{ContestedLoop, keep_apart};
use super::reshape::{boundaries, cutoffs, recurrences, selects};
use super::template::Templates;
use super::{ServeNested, Settings, aggregates, canonical, extraction, extrema, lower, member_pointers};
use crate::ir::{Block, Builder, Function, Module, Op, Type, Value};
use crate::known::math::Rule;
use crate::known::supplied::as_root;
use crate::model::limits::{DEEPEST_LOOP, MOST_GUARDED_COPIES, SPARE_INSTRUCTIONS};
use crate::model::{Diagnostic, Kind};
use crate::runtime;

index_vec::define_index_type! {
    /// A function of the prepared program.
    pub struct BodyId = u32;
    DISPLAY_FORMAT = "body {}";
}

/// The body of the function that is differentiated.
pub const ROOT: BodyId = BodyId::from_raw_unchecked(0);

struct Instance {
    function: Function,
    template: Function,
    exit: Block,
    /// The instance that first called this one, and the call.
    caller: Option<(BodyId, Value)>,
    is_inactive: bool,
}

pub struct Instances {
    templates: Templates,
    /// Whether loops and branches are rewritten for a faster reverse sweep.
    reshapes: bool,
    list: IndexVec<BodyId, Instance>,
    /// By template, and by whether it is inactive.
    latest: FxHashMap<(Function, bool), BodyId>,
    size: usize,
    changed: IndexSet<BodyId>,
    /// The functions that each call through a pointer has been tested for.
    guarded: FxHashMap<Value, FxHashSet<Function>>,
    guarded_copies: FxHashMap<Function, usize>,
    /// For each inactive function that has been opened, the copy that is called instead.
    opened: FxHashMap<Function, Function>,
    dispatchers: Dispatchers,
    /// For each template that has had an instance. From the second on, there is a copy that is ready to be one.
    ready: FxHashMap<Function, Option<Function>>,
    apart: FxHashSet<(Value, Value)>,
    reading_aside: FxHashSet<Value>,
    /// The edges that have been cut from each instance, by the places of their blocks.
    cuts: FxHashMap<Function, Vec<[usize; 2]>>,
    /// The instances of functions that a pointer only may point to, with the symbols of those.
    guesses: FxHashMap<Function, String>,
    /// For the symbols of such functions that were refused, the message with which a call of them stops.
    pub refused_guesses: IndexMap<String, String>,
    has_member_calls: bool,
    /// Whether instances have been shared, which blurs what the analysis knows.
    pub has_shared: bool,
    /// Whether an analysis of them has given up offsets to save time.
    pub has_blurred: bool,
}

/// One function of the prepared program.
pub struct Body {
    pub function: Function,
    pub name: String,
    pub caller: Option<(BodyId, Value)>,
    pub cfg: Cfg,
    /// It runs inside an inactive call, so none of its values has a derivative.
    pub is_inactive: bool,
    /// The symbol of its function, if a call through a pointer only may be of that.
    guess: Option<String>,
}

/// The first body is the root, which nothing calls. A caller comes before the callees made for it.
pub struct Program {
    pub module: Module,
    pub bodies: IndexVec<BodyId, Body>,
    pub serve_nested: ServeNested,
    /// Loads, each with a store of its loop whose values it never sees while that loop runs.
    pub apart: FxHashSet<(Value, Value)>,
    index: FxHashMap<Function, BodyId>,
}

impl Instance {
    /// Its live direct calls.
    fn calls(&self) -> Vec<(Value, Function)> {
        let live = reaching(vec![self.exit]);
        let all = self.function.instructions().into_iter().filter(|call| live.contains(&call.block()));
        all.filter_map(|call| Some((call, call.callee()?))).collect()
    }
}

pub fn stop_instead(call: Value, message: &str) {
    runtime::stop(&Builder::before(call), message);
    let unused = if call.ty().is_void() { call } else { call.ty().poison() };
    call.into_call().replace_with(unused);
}

fn callees_first(
    function: Function,
    instances: &FxHashMap<Function, Instance>,
    seen: &mut FxHashSet<Function>,
    order: &mut IndexSet<Function>,
) {
    let Some(instance) = instances.get(&function).filter(|_| seen.insert(function)) else { return };
    for (_, callee) in instance.calls().into_iter().rev() {
        callees_first(callee, instances, seen, order);
    }
    order.insert(function);
}

impl Instances {
    pub fn of(root: Function, settings: Settings) -> Result<Self, Diagnostic> {
        crate::known::declared::declare_inactive(root.module())?;
        let mut templates = Templates::new(root.module(), settings);
        let template = templates.template_of(as_root(root, settings.rules.custom), false, false)?;
        let reshapes = settings.inlines && !root.module().is_device_code();
        let (latest, guarded, guarded_copies, opened, dispatchers, ready, apart) = Default::default();
        let mut instances = Self {
            templates,
            reshapes,
            list: IndexVec::new(),
            latest,
            size: 0,
            changed: IndexSet::new(),
            guarded,
            guarded_copies,
            opened,
            dispatchers,
            ready,
            apart,
            reading_aside: FxHashSet::default(),
            cuts: FxHashMap::default(),
            guesses: FxHashMap::default(),
            refused_guesses: IndexMap::new(),
            has_member_calls: false,
            has_shared: false,
            has_blurred: false,
        };
        instances.add(template, None, false);
        instances.latest.clear();
        instances.specialise_from(ROOT);
        Ok(instances)
    }

    fn reshaped(&self, template: Function) -> Function {
        let function = template.clone_as(template.signature(), &template.name());
        if lower::answer_hints(function, true) {
            self.templates.optimiser.run(function, "instsimplify,simplifycfg,adce");
        }
        extraction::read_into_variables(function);
        if self.reshapes {
            recurrences::reload_carried(function, &self.templates.optimiser);
            boundaries::split_boundaries(function, &self.templates.optimiser);
            cutoffs::split_searches(function, &self.templates.optimiser);
            selects::phis_to_selects(function);
        }
        extrema::reveal(function);
        function
    }

    fn add(&mut self, template: Function, caller: Option<(BodyId, Value)>, is_inactive: bool) -> BodyId {
        let ready = self.ready.get(&template).map(|ready| ready.unwrap_or_else(|| self.reshaped(template)));
        self.ready.insert(template, ready);
        let function =
            ready.map_or_else(|| self.reshaped(template), |ready| ready.clone_as(ready.signature(), &template.name()));
        self.has_member_calls |= member_pointers::branch_on_adjustments(function);
        let exit = canonical::join_exits(function, self.templates.known[&template].is_caught);
        self.size += self.templates.known[&template].size;
        let id = self.list.push(Instance { function, template, exit, caller, is_inactive });
        self.latest.insert((template, is_inactive), id);
        self.changed.insert(id);
        id
    }

    fn specialise_from(&mut self, mut next: BodyId) {
        while let Some(instance) = self.list.get(next) {
            let live = reaching(vec![instance.exit]);
            for call in instance.function.instructions().into_iter().filter(|call| live.contains(&call.block())) {
                self.specialise(next, call, self.list[next].is_inactive);
            }
            next += 1;
        }
    }

    fn specialise(&mut self, caller: BodyId, call: Value, is_inactive: bool) {
        let Some(template) = call.callee().filter(|callee| self.templates.known.contains_key(callee)) else { return };
        let known = self.latest.get(&(template, is_inactive)).map(|&latest| {
            let ancestors = std::iter::successors(Some(caller), |&at| self.list[at].caller.map(|(above, _)| above));
            let mut alike = ancestors.take_while(|&at| at != ROOT && self.list[at].is_inactive == is_inactive);
            let recursive = alike.find(|&at| self.list[at].template == template);
            recursive.or((self.size > SPARE_INSTRUCTIONS + self.templates.total_size).then_some(latest))
        });
        let index = known.flatten().unwrap_or_else(|| self.add(template, Some((caller, call)), is_inactive));
        call.set_callee(self.list[index].function);
    }

    /// Makes a call through a pointer call `target` directly when it points there. False if it already does.
    pub fn guard(&mut self, body: BodyId, call: Value, target: Function, is_guess: bool) -> Result<bool, Diagnostic> {
        if !self.guarded.entry(call).or_default().insert(target) || target.signature() != call.call_signature() {
            return Ok(false);
        }
        let (is_caught, is_inactive) = (self.is_caught(body, call), self.list[body].is_inactive);
        let Some(direct) = call.guard_indirect_call(target) else { return Ok(false) };
        self.changed.insert(body);
        let guess = is_guess.then(|| target.name());
        let blame = |refusal: Diagnostic| Diagnostic { guess: refusal.guess.or(guess.clone()), ..refusal };
        if let Some(message) = guess.as_ref().and_then(|symbol| self.refused_guesses.get(symbol)) {
            stop_instead(direct, message);
        } else if Rule::of(direct).is_some() {
            direct.into_call();
        } else if let Some(direct) = self.templates.call_template(direct, is_caught).map_err(blame)? {
            let first_new = self.list.next_idx();
            // Every method that a blurred pointer may call has such calls of its own, so copies would multiply.
            let copies = self.guarded_copies.entry(target).or_default();
            *copies += 1;
            match direct.callee().and_then(|template| self.latest.get(&(template, is_inactive))) {
                Some(&shared) if *copies > MOST_GUARDED_COPIES => direct.set_callee(self.list[shared].function),
                _ => self.specialise(body, direct, is_inactive),
            }
            self.guesses.extend(self.list.get(first_new).map(|instance| instance.function).zip(guess));
            self.specialise_from(first_new);
        }
        self.split_structs(body, call.call_signature());
        Ok(true)
    }

    /// Makes a call through a pointer one of the function that all calls with these targets share. False if it is the
    /// call in that function, or cannot be moved there.
    pub fn dispatch(&mut self, body: BodyId, call: Value, targets: &[Function]) -> Result<bool, Diagnostic> {
        let Instance { template, is_inactive, .. } = self.list[body];
        let is_own = self.dispatchers.templates.contains(&template) || self.guarded.contains_key(&call);
        let Some(dispatcher) = (!is_own).then(|| self.dispatchers.for_call(call, targets)).flatten() else {
            return Ok(false);
        };
        let (is_caught, first_new) = (self.is_caught(body, call), self.list.next_idx());
        let direct = call.call_like(dispatcher, &[vec![call.called()], call.arguments()].concat());
        call.replace_with(direct);
        self.changed.insert(body);
        let direct = self.templates.call_template(direct, is_caught)?.expect("it has a body");
        let template = direct.callee().expect("it is direct");
        self.dispatchers.templates.insert(template);
        match self.latest.get(&(template, is_inactive)) {
            Some(&shared) => direct.set_callee(self.list[shared].function),
            None => self.specialise(body, direct, is_inactive),
        }
        self.specialise_from(first_new);
        Ok(true)
    }

    fn is_caught(&self, body: BodyId, call: Value) -> bool {
        call.op() == Op::Invoke && reaching(vec![self.list[body].exit]).contains(&call.block().successors()[1])
    }

    /// A call of a template passes its structs through memory.
    fn split_structs(&self, body: BodyId, signature: Type) {
        if signature.parameters().into_iter().chain([signature.result()]).any(Type::is_aggregate) {
            aggregates::split(self.list[body].function);
            self.templates.optimiser.run(self.list[body].function, "adce");
        }
    }

    /// Makes calls of inactive functions call bodies of the program, in which nothing has a derivative.
    pub fn open(&mut self, calls: &[(BodyId, Value)]) -> Result<(), Diagnostic> {
        let (first_new, mut signatures) = (self.list.next_idx(), Vec::new());
        for &(body, call) in calls {
            let original = call.callee().expect("an inactive call is direct");
            call.set_callee(
                *self.opened.entry(original).or_insert_with(|| crate::known::declared::without_mark(original)),
            );
            signatures.push((body, original.signature()));
            self.changed.insert(body);
            let is_caught = self.is_caught(body, call);
            if let Some(direct) = self.templates.call_template(call, is_caught)? {
                self.specialise(body, direct, true);
            }
        }
        self.specialise_from(first_new);
        for (body, signature) in signatures {
            self.split_structs(body, signature);
        }
        Ok(())
    }

    /// Makes a call that reads bytes do so into memory of its own. False if it is another call, or already does.
    pub fn read_aside(&mut self, body: BodyId, call: Value) -> bool {
        let is_new = extraction::reads_bytes(call) && self.reading_aside.insert(call);
        if is_new {
            extraction::read_into_allocation(call);
            self.changed.insert(body);
        }
        is_new
    }

    pub fn has_guards(&self, call: Value) -> bool {
        let fits = |target: &Function| target.signature() == call.call_signature();
        self.guarded.get(&call).is_some_and(|targets| targets.iter().any(fits))
    }

    /// Replaces what is left of a call through a pointer, once its targets have been tested for.
    pub fn close(&mut self, body: BodyId, call: Value) {
        let message = "differentiated code called a function through a pointer, and that function's body was not compiled with it";
        self.guarded.remove(&call);
        stop_instead(call, message);
        self.changed.insert(body);
    }

    /// Whether the program has branches that were made for the analysis to decide: on a pointer to a member, or on each
    /// of the module's derived types. The classes round a thread are full of such branches too.
    pub fn needs_pruning(&self) -> bool {
        self.has_member_calls
            || self.templates.settings.threads_take_turns
            || self.list.iter().any(|instance| self.templates.tables.takes_table(instance.template))
    }

    pub fn cuts_of(&self, body: BodyId) -> &[[usize; 2]] {
        self.cuts.get(&self.list[body].function).map_or(&[], Vec::as_slice)
    }

    pub fn template_of(&self, body: BodyId) -> Function {
        self.list[body].template
    }

    /// Makes the callers of each group's instances call its last, and drops what nothing calls any more.
    pub fn share(&mut self, groups: &[Vec<BodyId>]) {
        for (&kept, others) in groups.iter().filter_map(|group| group.split_last()) {
            for call in others.iter().flat_map(|&other| self.list[other].function.calls()) {
                call.set_callee(self.list[kept].function);
            }
        }
        self.drop_uncalled();
        self.has_shared = true;
    }

    /// Stops the program on edges that it never takes, and drops what only they lead to.
    pub fn prune(&mut self, untaken: IndexSet<(BodyId, Block, Block)>, reached: &FxHashSet<Block>) {
        self.guarded.retain(|call, _| reached.contains(&call.block()));
        let (mut changed, mut places) = (FxHashSet::default(), FxHashMap::default());
        for &(body, from, to) in &untaken {
            let function = self.list[body].function;
            if !places.contains_key(&from) {
                places.extend(function.blocks().into_iter().zip(0..));
            }
            self.cuts.entry(function).or_default().push([places[&from], places[&to]]);
        }
        for (body, from, to) in untaken {
            let jump = from.isolate_edge_to(to).expect("only branches and switches are decided").terminator();
            let place =
                from.terminator().source_frames().first().map_or(String::new(), |frame| format!("\n  in {frame}"));
            let message = format!("a field has a value that no code in sight has written to it{place}");
            let stop = runtime::stop(&Builder::before(jump), &message);
            stop.cut_after();
            changed.insert(self.list[body].function);
        }
        for function in &changed {
            function.remove_unreachable_blocks();
        }
        self.drop_uncalled();
        self.changed = self.list.indices().filter(|&body| changed.contains(&self.list[body].function)).collect();
    }

    fn drop_uncalled(&mut self) {
        let mut old: FxHashMap<_, _> = self.list.drain(..).map(|instance| (instance.function, instance)).collect();
        let root = old.values().find(|instance| instance.caller.is_none()).expect("there is a root").function;
        let mut order = IndexSet::new();
        callees_first(root, &old, &mut FxHashSet::default(), &mut order);
        order.reverse();
        let mut callers = FxHashMap::default();
        for (id, function) in order.into_iter().enumerate() {
            let instance = old.remove(&function).expect("each comes once");
            let caller = callers.get(&function).copied();
            for (call, callee) in instance.calls() {
                callers.entry(callee).or_insert((BodyId::new(id), call));
            }
            self.list.push(Instance { caller, ..instance });
        }
        let keys = self.list.iter_enumerated().skip(1).map(|(id, known)| ((known.template, known.is_inactive), id));
        // What has been cut suits only the calls that it had then.
        self.latest = keys.filter(|_| self.cuts.is_empty()).collect();
    }

    pub fn keep_apart(&mut self, body: BodyId, loops: Vec<ContestedLoop>) {
        let function = self.list[body].function;
        self.apart.extend(keep_apart(function, loops));
        self.changed.insert(body);
    }

    pub fn program(&mut self) -> Result<Program, Diagnostic> {
        for index in std::mem::take(&mut self.changed) {
            let Instance { function, exit, .. } = self.list[index];
            if let Some(jump) = function.blocks().into_iter().map(Block::terminator).find(|last| last.op() == Op::Other)
            {
                let refusal = Diagnostic::unsupported("a jump from inline assembly cannot be reversed", "use a switch");
                return Err(refusal.through(jump, &self.templates.known[&self.list[index].template].name));
            }
            if !exit.predecessors().is_empty() {
                canonical::simplify_loops(function, exit, &self.templates.optimiser);
            }
        }
        let body = |instance: &Instance| Body {
            function: instance.function,
            name: self.templates.known[&instance.template].name.clone(),
            caller: instance.caller,
            is_inactive: instance.is_inactive,
            guess: self.guesses.get(&instance.function).cloned(),
            cfg: Cfg::of(instance.function, instance.exit),
        };
        let bodies: IndexVec<BodyId, _> = self.list.iter().map(body).collect();
        if bodies.iter().any(|body| body.cfg.loops.indices().any(|id| body.cfg.nest(Some(id)).count() > DEEPEST_LOOP)) {
            let cause = format!("loops are nested over {DEEPEST_LOOP} deep");
            return Err(Diagnostic::new(Kind::TooLarge, cause, "move inner loops into functions of their own"));
        }
        let index = bodies.iter_enumerated().map(|(id, body)| (body.function, id)).collect();
        Ok(Program {
            module: self.list[ROOT].function.module(),
            bodies,
            serve_nested: self.templates.settings.serve_nested,
            apart: self.apart.clone(),
            index,
        })
    }
}

impl Body {
    /// What the function returns.
    pub fn result(&self) -> Option<Value> {
        let exit = self.cfg.exit;
        let last = exit.successors().first().unwrap_or(&exit).terminator();
        last.operands().next().filter(|_| self.cfg.is_live(exit))
    }
}

impl Program {
    pub fn callee_of(&self, call: Value) -> Option<BodyId> {
        self.index.get(&call.callee()?).copied()
    }

    pub fn body_of(&self, instruction: Value) -> BodyId {
        self.index[&instruction.block().function()]
    }

    /// Adds the call chain from the request to an instruction.
    pub fn locate(&self, mut refusal: Diagnostic, instruction: Value) -> Diagnostic {
        let mut place = Some((self.body_of(instruction), instruction));
        while let Some((body, instruction)) = place {
            refusal = refusal.through(instruction, &self.bodies[body].name);
            refusal.guess = refusal.guess.or(self.bodies[body].guess.clone());
            place = self.bodies[body].caller;
        }
        refusal
    }
}
