//! Follows an address through the whole module, to see whether it ends up anywhere that the request cannot see.
//!
//! The points-to analysis knows only the code that a request runs. What the rest of the program did beforehand, such
//! as setting a global pointer or making a library's plan, decides which other names its memory has.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use crate::ir::{Function, Op, Value};
use crate::known::library::{Effect, effect_of, is_standard};
use crate::known::requests::is_entry_point;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Leaks: u8 {
        /// Some pointer that outlives a call, or that a request is given, may hold it.
        const STORED = 1;
        /// Code that cannot be seen may have kept it.
        const HANDED_OUT = 2;
    }
}

/// How many loads lead from a value to the address. This many stands for any more.
const DEEPEST: u8 = 2;

struct LeakSearch<'a> {
    /// The program's own functions, as opposed to the engine's copies of them.
    functions: &'a FxHashSet<Function>,
    /// Where it is no leak to be stored in a global, those that hold the address.
    homes: Option<IndexSet<Value>>,
    pending: Vec<(Value, u8)>,
    seen: FxHashSet<(Value, u8)>,
    leaks: Leaks,
}

pub fn leaks_of(address: Value, functions: &FxHashSet<Function>) -> Leaks {
    LeakSearch::run(vec![(address, 0)], None, functions).leaks
}

/// The globals that some addresses are stored in, if they leak into nothing else. Each address comes with how many
/// loads lead to it.
pub fn only_homes(starts: Vec<(Value, u8)>, functions: &FxHashSet<Function>) -> Option<IndexSet<Value>> {
    let search = LeakSearch::run(starts, Some(IndexSet::new()), functions);
    search.homes.filter(|_| search.leaks.is_empty())
}

/// The same for whatever a pointer was made from.
pub fn leaks_behind(pointer: Value, functions: &FxHashSet<Function>) -> Leaks {
    let (mut pending, mut origins, mut seen) = (vec![pointer], Vec::new(), FxHashSet::default());
    while let Some(value) = pending.pop().map(Value::underlying_object) {
        if !seen.insert(value) {
            continue;
        }
        origins.push((value, 0));
        match value.op() {
            Op::Phi => pending.extend(value.operands()),
            Op::Select => pending.extend(value.operands().skip(1)),
            Op::Load => {
                let holder = value.operand(0).underlying_object();
                origins.push((holder, 1));
                let stores =
                    holder.users().into_iter().filter(|user| user.op() == Op::Store && user.operand(1) == holder);
                pending.extend(stores.map(|store| store.operand(0)));
            }
            _ if let Some((function, index)) = value.as_parameter() => {
                pending.extend(function.calls().into_iter().filter_map(|call| call.arguments().get(index).copied()))
            }
            _ => {}
        }
    }
    origins.retain(|(value, _)| value.is_local() || value.is_global_variable());
    LeakSearch::run(origins, None, functions).leaks
}

impl<'a> LeakSearch<'a> {
    fn run(pending: Vec<(Value, u8)>, homes: Option<IndexSet<Value>>, functions: &'a FxHashSet<Function>) -> Self {
        let mut search = Self { functions, homes, pending, seen: FxHashSet::default(), leaks: Leaks::empty() };
        while let Some((value, depth)) = search.pending.pop() {
            if search.seen.insert((value, depth)) && !search.leaks.is_all() {
                for user in value.users() {
                    search.visit(user, value, depth);
                }
            }
        }
        search
    }

    fn visit(&mut self, user: Value, value: Value, depth: u8) {
        if user.is_instruction() && !self.functions.contains(&user.block().function()) {
            return;
        }
        match user.op() {
            // LLVM's own lists, and registrations, are read by no code.
            Op::None if user.is_global_variable() => {
                if !user.name().starts_with("llvm.") && !crate::known::declared::is_registration(user) {
                    self.store(user, depth)
                }
            }
            Op::Load if depth > 0 && user.ty().float_kind().is_none() && may_hold_address(user) => {
                self.pending.push((user, depth - 1));
                self.pending.extend((depth == DEEPEST).then_some((user, depth)));
            }
            Op::Store if user.operand(0) == value => self.store(user.operand(1), depth),
            Op::AtomicUpdate | Op::CompareExchange if user.operand(0) != value => self.store(user.operand(0), depth),
            Op::AtomicUpdate | Op::CompareExchange if depth > 0 => self.pending.push((user, depth - 1)),
            Op::Load | Op::Store | Op::AtomicUpdate | Op::CompareExchange | Op::ICmp | Op::Switch | Op::Branch => {}
            Op::Gep | Op::Sub if user.operand(0) != value => {}
            Op::Call | Op::Invoke => {
                for (index, _) in user.arguments().into_iter().enumerate().filter(|&(_, given)| given == value) {
                    self.pass(user, index, depth);
                }
            }
            Op::Return => {
                let function = user.block().function();
                if function.address_is_taken() || !function.is_discardable() {
                    self.leaks |= Leaks::STORED;
                }
                self.pending.extend(function.calls().into_iter().map(|call| (call, depth)));
            }
            _ if user.as_function().is_some() => {}
            _ => self.pending.push((user, depth)),
        }
    }

    fn store(&mut self, address: Value, depth: u8) {
        let holder = address.underlying_object();
        match &mut self.homes {
            Some(homes) if holder.is_global_variable() => _ = homes.insert(holder),
            _ if holder.op() == Op::Alloca => {}
            _ => self.leaks |= Leaks::STORED,
        }
        if holder.is_local() || holder.is_global_variable() {
            self.pending.push((holder, DEEPEST.min(depth + 1)));
        }
    }

    fn pass(&mut self, call: Value, index: usize, depth: u8) {
        let Some(callee) = call.callee() else {
            self.leaks |= Leaks::STORED;
            return;
        };
        let (symbol, effect) = (callee.name(), effect_of(callee));
        if effect == Some(Effect::Copy) {
            if index == 1 && depth > 0 {
                self.store(call.operand(0), depth - 1);
            }
        } else if effect.is_none() && self.functions.contains(&callee) && !callee.is_interposable() {
            match callee.parameters().get(index) {
                Some(&parameter) => self.pending.push((parameter, depth)),
                None => self.leaks |= Leaks::STORED,
            }
        } else if is_entry_point(callee)
            || callee.has_body() && effect.is_none()
            || symbol.starts_with("_FortranAPointer")
        {
            self.leaks |= Leaks::STORED;
        } else if effect.is_some() || is_standard(callee) || is_modelled(&symbol) {
            self.pending.extend(call.ty().is_pointer().then_some((call, depth)));
            // Such as a thread's function, or a comparison.
            for callback in call.arguments().into_iter().filter_map(Value::as_function) {
                let pointers = callback.parameters().into_iter().filter(|parameter| parameter.ty().is_pointer());
                self.pending.extend(pointers.map(|parameter| (parameter, depth)));
            }
        } else if depth > 0 || call.may_capture_argument(index) {
            self.leaks = Leaks::all();
        }
    }
}

fn may_hold_address(value: Value) -> bool {
    let size = |value: Value| value.block().function().module().pointer_bytes() as u32;
    value.ty().integer_bits().is_none_or(|bits| bits >= 64 || (value.is_instruction() && bits >= 8 * size(value)))
}

/// The routines that the engine has bodies for keep nothing.
fn is_modelled(symbol: &str) -> bool {
    crate::runtime::has_model(symbol)
        || crate::runtime::without_wide_suffix(symbol).is_some()
        || crate::known::mpi::Routine::named(symbol).is_some()
}
