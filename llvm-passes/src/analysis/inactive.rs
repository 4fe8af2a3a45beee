//! What the body of an inactive function, with all that it calls, may write.
//!
//! Such a function is usually just called. But its writes end derivatives, so where they may fall on active data its
//! body is *opened*: prepared and analysed like any other, except that none of its values carries a derivative.

use indexmap::IndexSet;

use super::summary::effect_outside;
use crate::ir::{Function, ModRef, Op, Value};
use crate::known::library::{Effect, effect_of};
use crate::known::math::Rule;
use crate::model::limits::LARGEST_OPENED;

#[derive(Default)]
pub struct Conduct {
    /// The globals that it writes by name.
    globals: IndexSet<Value>,
    /// The globals that it loads pointers from.
    holders: IndexSet<Value>,
    /// It stores through a pointer, or calls through one.
    writes_through_pointers: bool,
    /// It hands a pointer to code that may write through it.
    lends_pointers: bool,
    /// It stores a pointer outside its own variables, or returns one.
    keeps_pointers: bool,
    /// What the unseen code that it calls may do unasked.
    unseen: ModRef,
    /// It does something that only runs as it is, such as `longjmp`, a message or a derivative.
    is_sealed: bool,
}

/// The address that an instruction itself writes to.
fn written_address(instruction: Value) -> Option<Value> {
    match instruction.op() {
        Op::Store => Some(instruction.operand(1)),
        Op::AtomicUpdate | Op::CompareExchange => Some(instruction.operand(0)),
        _ => {
            let effect = instruction.callee().and_then(effect_of);
            matches!(effect, Some(Effect::Copy | Effect::Fill | Effect::Free)).then(|| instruction.operand(0))
        }
    }
}

impl Conduct {
    pub fn of(function: Function) -> Self {
        let (mut conduct, mut functions, mut size) = (Self::default(), IndexSet::from([function]), 0);
        let result = function.signature().result();
        let returns_pointer =
            !result.is_void() && function.module().leaves(result).iter().any(|leaf| leaf.1.is_pointer());
        // What such a result points to counts as a constant, which it would not if its way were followed.
        (conduct.is_sealed, conduct.keeps_pointers) =
            (returns_pointer, returns_pointer || result == function.module().size_type());
        if crate::known::declared::only_copies(function) {
            return Self { keeps_pointers: true, ..conduct };
        }
        let mut next = 0;
        while let Some(&function) = functions.get_index(next) {
            let result = function.parameters().into_iter().next().filter(|_| function.parameter_has(0, "sret"));
            for instruction in function.instructions() {
                size += 1;
                if instruction.op() == Op::Load && instruction.ty().scalar().is_pointer() {
                    let holder = instruction.operand(0).underlying_object();
                    conduct.holders.extend(holder.is_global_variable().then_some(holder));
                }
                conduct.is_sealed |= instruction.op() == Op::Other;
                if let Some(address) = written_address(instruction) {
                    let is_float = instruction.op() == Op::Store && instruction.operand(0).ty().float_kind().is_some();
                    conduct.keeps_pointers |= !is_float && address.underlying_object().op() != Op::Alloca;
                    if next > 0 || Some(address.underlying_object()) != result {
                        conduct.writes_through_pointers |= conduct.note_write(address);
                    }
                } else if instruction.is_call() {
                    functions.extend(conduct.add_call(instruction));
                }
            }
            next += 1;
        }
        conduct.is_sealed |= size > LARGEST_OPENED;
        conduct
    }

    /// Says whether the address is neither a variable nor a global.
    fn note_write(&mut self, address: Value) -> bool {
        let object = address.underlying_object();
        self.globals.extend(object.is_global_variable().then_some(object));
        !object.is_global_variable() && object.op() != Op::Alloca
    }

    /// Returns the body to go on with.
    fn add_call(&mut self, call: Value) -> Option<Function> {
        let callee = call.callee();
        let effect = callee.and_then(effect_of);
        self.is_sealed |= effect == Some(Effect::Jump) || callee.is_some_and(runs_only_as_it_is);
        let changes = match effect {
            Some(Effect::Bookkeeping { changes }) => changes,
            Some(_) => 0,
            None if Rule::of(call).is_some() || call.callee_name().starts_with("llvm.lifetime.") => 0,
            None if callee.is_some_and(|callee| callee.has_body() && !callee.is_interposable()) => return callee,
            None => {
                self.writes_through_pointers |= call.is_indirect_call();
                self.unseen |= effect_outside(call);
                if call.only_reads_memory() { 0 } else { usize::MAX }
            }
        };
        for (index, argument) in call.arguments().into_iter().enumerate().take(changes) {
            if argument.ty().is_pointer() && !call.only_reads_argument(index) {
                // A variable may hold pointers too.
                self.note_write(argument);
                self.lends_pointers |= !argument.is_constant();
            }
        }
        None
    }

    pub fn may_write_arguments(&self) -> bool {
        self.writes_through_pointers || self.lends_pointers
    }

    pub fn may_keep_arguments(&self) -> bool {
        self.keeps_pointers || (self.lends_pointers && !self.unseen.is_empty())
    }

    pub fn outside(&self) -> ModRef {
        if self.writes_through_pointers { self.unseen | ModRef::WRITE } else { self.unseen }
    }

    pub fn written_globals(&self) -> Vec<Value> {
        let followed = self.holders.iter().filter(|_| self.may_write_arguments());
        self.globals.iter().chain(followed).copied().filter(|global| !global.is_read_only_global()).collect()
    }

    /// Whether opening the body would show what it writes.
    pub fn can_be_opened(&self) -> bool {
        !self.is_sealed && (self.may_write_arguments() || !self.globals.is_empty())
    }
}

fn runs_only_as_it_is(callee: Function) -> bool {
    let symbol = callee.name();
    crate::known::requests::is_entry_point(callee)
        || callee.text_attribute(crate::known::marks::GENERATED).is_some()
        || crate::known::openmp::is_thread_library(callee)
        || crate::known::declared::Registered::of(callee).is_some()
        || symbol == "__adjoin_begin"
        || symbol.starts_with("__kmpc_")
        || crate::known::mpi::Routine::named(&symbol).is_some()
}
