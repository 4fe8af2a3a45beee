//! The one summary of what a call may read and write, where its callee is not among the program's bodies.
//!
//! A summary starts from everything: all that the arguments lead to, and all that unseen code can reach by itself
//! (see `outside.rs`). Only evidence narrows it: LLVM's attributes, a row for a library function, or the body of a
//! function that is declared inactive.

use super::action::{Action, inputs};
use super::inactive::Conduct;
use super::objects::Origin;
use super::offsets::UNBOUNDED;
use crate::ir::{ModRef, Module, Op, Value};
use crate::known::declared::is_inactive;
use crate::known::library::{Effect, bytes_of_numbers, effect_of, is_standard};

/// What a call may do to the memory that one argument leads to.
#[derive(Clone, Copy)]
pub struct Passed {
    pub value: Value,
    pub may_write: bool,
    /// Whether it may keep the pointer, or return it.
    pub may_keep: bool,
    /// How many bytes it may write from there. Otherwise it may write the whole object.
    pub extent: Option<u64>,
}

impl Passed {
    /// For one of the value's targets. A size in the caller's memory only seems to point somewhere.
    pub fn is_address_of(&self, target: Origin) -> bool {
        self.value.ty().scalar().is_pointer()
            || self.value.op() == Op::PtrToInt
            || matches!(target, Origin::Stack(_) | Origin::Heap(_) | Origin::Global(_))
    }
}

#[derive(Clone, Default)]
pub struct Summary {
    pub arguments: Vec<Passed>,
    /// What it may do to the memory that unseen code can reach by itself.
    pub outside: ModRef,
    /// The globals that it may write by name.
    pub globals: Vec<Value>,
    /// Whether it is a routine of the C library. Those fill buffers, and walk none of the program's structures.
    pub takes_buffers: bool,
    /// Whether it writes no pointer, and follows none.
    pub writes_only_numbers: bool,
}

impl Summary {
    /// For an unknown instruction, or a call that keeps books. `conduct` is that of an inactive callee's body.
    pub fn of(call: Value, action: Action, conduct: Option<&Conduct>) -> Self {
        if !call.is_call() {
            let passed = |value| Passed { value, may_write: true, may_keep: true, extent: None };
            return Self { arguments: inputs(call).into_iter().map(passed).collect(), ..Self::default() };
        }
        let callee = call.callee();
        let has_row = callee.is_some_and(|callee| !is_inactive(callee) && effect_of(callee).is_some());
        let changes = if let Action::Library(Effect::Bookkeeping { changes }) = action { changes } else { usize::MAX };
        let is_harmless = conduct.is_some_and(|conduct| !conduct.may_write_arguments());
        let (mut arguments, numbers) = (Vec::new(), has_row.then(|| bytes_of_numbers(call)).flatten());
        for (index, value) in call.arguments().into_iter().enumerate() {
            let returned = call.argument_type_attribute(index, "sret");
            let may_write = returned.is_some() || (index < changes && !is_harmless && may_write_through(call, index));
            let extent = match returned {
                Some(ty) => Some(call.block().function().module().size(ty)),
                None if let Some(bytes) = numbers => Some(bytes.min(UNBOUNDED)),
                None if has_row => Some(extent_of_library_object(call, index).unwrap_or(UNBOUNDED)),
                None => None,
            };
            let may_keep = match conduct {
                Some(conduct) => conduct.may_keep_arguments(),
                None => !has_row && call.may_capture_argument(index) && (may_write || call.ty().float_kind().is_none()),
            };
            arguments.push(Passed { value, may_write, may_keep: may_keep && returned.is_none(), extent });
        }
        let outside = match conduct {
            Some(conduct) => conduct.outside(),
            None if has_row => ModRef::empty(),
            None => effect_outside(call),
        };
        let takes_buffers = has_row && callee.is_some_and(|callee| !callee.name().starts_with('_'));
        let globals = conduct.map_or(Vec::new(), Conduct::written_globals);
        Self { arguments, outside, globals, takes_buffers, writes_only_numbers: numbers.is_some() }
    }

    pub fn written(&self) -> impl Iterator<Item = &Passed> {
        self.arguments.iter().filter(|passed| passed.may_write)
    }
}

/// `readonly` speaks only of the object itself, so it says nothing of what that points to.
fn may_write_through(call: Value, index: usize) -> bool {
    let follows_pointers =
        call.effect_on_other_memory().contains(ModRef::WRITE) && !call.callee().is_some_and(is_standard);
    let only_reads = call.only_reads_argument(index) && !call.may_capture_argument(index);
    !call.only_reads_memory() && (follows_pointers || !only_reads)
}

/// `dereferenceable` is only a lower bound, but a library's function knows no more of an object than its own class.
fn extent_of_library_object(call: Value, index: usize) -> Option<u64> {
    // A stream has virtual bases, and states only the size of its first part.
    call.argument_extent(index).filter(|_| !call.callee_name().contains("stream"))
}

/// What a call of code that cannot be seen may do to memory that it is not handed.
pub fn effect_outside(call: Value) -> ModRef {
    let is_confined = match call.callee() {
        Some(callee) => is_standard(callee) || crate::known::mpi::reaches_only_its_arguments(call),
        None => call.assembly().is_some_and(|text| !leaves_its_operands(&text, call.block().function().module())),
    };
    // Its own state may hold what an earlier call has read.
    if is_confined {
        ModRef::empty()
    } else {
        call.effect_on_other_memory() | (call.effect_on_hidden_memory() & ModRef::READ)
    }
}

/// Assembly finds memory that it is not handed only by naming a symbol, or by way of other code.
fn leaves_its_operands(assembly: &str, module: Module) -> bool {
    let is_transfer = |word: &str| ["call", "callq", "jmp", "jmpq", "syscall", "bl", "blr"].contains(&word);
    let mut words = assembly.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.any(|word| is_transfer(word) || module.global(word).is_some() || module.function(word).is_some())
}
