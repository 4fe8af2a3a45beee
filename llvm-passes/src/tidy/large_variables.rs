//! Moves large variables from the stack to the heap.
//!
//! A derivative's frame holds its function's variables, a shadow of them for each direction, and those of all that
//! was inlined. So it could overflow a stack that is enough for the function. Afterwards a frame has at most
//! `LARGEST_VARIABLE_ON_STACK` bytes of fixed variables, and as many again of arrays whose length is known only at run time. The
//! rest is freed where the stack would have given it back: on a return, on unwinding, and at the end of its scope.

use crate::ir::{Builder, Function, IntTest, Op, Value};
use crate::model::limits::{LARGEST_UNTESTED_VARIABLE, LARGEST_VARIABLE_ON_STACK};
use crate::runtime;

/// What an array that is on the heap takes of the stack, so that the stack's position tells when it ends.
const STAND_IN_BYTES: u64 = 16;

fn fixed_bytes(variable: Value) -> Option<u64> {
    let element = variable.block().function().module().size(variable.allocated_type());
    variable.operand(0).as_integer().map(|count| (count as u64).saturating_mul(element))
}

pub fn move_large_variables(function: Function) {
    let (mut fixed, mut varying) = (Vec::new(), Vec::new());
    for variable in function.instructions().into_iter().filter(|at| at.op() == Op::Alloca) {
        match fixed_bytes(variable) {
            Some(bytes) if bytes <= LARGEST_UNTESTED_VARIABLE => {}
            Some(bytes) if variable.block() == function.entry() => fixed.push((bytes, variable)),
            _ => varying.push(variable),
        }
    }
    fixed.sort_by_key(|&(bytes, _)| bytes);
    let mut total = 0u64;
    fixed.retain(|&(bytes, _)| {
        total = total.saturating_add(bytes);
        total > LARGEST_VARIABLE_ON_STACK
    });
    if fixed.is_empty() && varying.is_empty() {
        return;
    }
    let (exits, module) = (exits_of(function), function.module());
    for (bytes, variable) in fixed {
        let request = [bytes, variable.alignment()].map(|number| module.word(number));
        let memory = runtime::call(&Builder::before(function.entry().start()), "allocate_variable", &request);
        replace(variable, memory);
        for &exit in &exits {
            runtime::call(&Builder::before(exit), "free_variable", &[memory]);
        }
    }
    if !varying.is_empty() {
        move_if_large(function, &varying, &exits);
    }
    runtime::inline_into(function, None);
}

fn move_if_large(function: Function, variables: &[Value], exits: &[Value]) {
    let (module, builder) = (function.module(), Builder::before(function.entry().start()));
    let (word, save) = (module.integer(64), module.intrinsic("llvm.stacksave", &[module.pointer()]));
    let (list, top) = (builder.spill(module.pointer().zero()), builder.call(save, &[]));
    for restore in function.instructions().into_iter().filter(|at| at.callee_name().starts_with("llvm.stackrestore")) {
        runtime::call(&Builder::before(restore), "end_variables", &[list, restore.operand(0)]);
    }
    for &exit in exits {
        runtime::call(&Builder::before(exit), "end_variables", &[list, top]);
    }
    for &variable in variables {
        let (builder, element) = (Builder::before(variable), module.word(module.size(variable.allocated_type())));
        let bytes = builder.binary(Op::Mul, builder.resize_unsigned(variable.operand(0), word), element);
        let position = builder.call(save, &[]);
        let [from, to] = [top, position].map(|address| builder.cast(Op::PtrToInt, address, word));
        let total = builder.binary(Op::Add, builder.binary(Op::Sub, from, to), bytes);
        let fits = builder.compare(IntTest::LLVMIntULE, total, module.word(LARGEST_VARIABLE_ON_STACK));

        let taken = builder.select(fits, bytes, module.word(STAND_IN_BYTES));
        let on_stack = builder.array_variable(taken, variable.alignment());
        let request = [list, on_stack, fits, bytes, module.word(variable.alignment()), position];
        replace(variable, runtime::call(&builder, "place_variable", &request));
    }
}

fn replace(variable: Value, memory: Value) {
    for marker in variable.users().into_iter().filter(|user| user.callee_name().starts_with("llvm.lifetime")) {
        marker.erase();
    }
    variable.replace_with(memory);
}

/// Makes each way out of the function a `ret` or a `resume`, and lists those.
fn exits_of(function: Function) -> Vec<Value> {
    let mut unwinding = Vec::new();
    for at in function.instructions().into_iter().filter(|_| !function.has_attribute("nounwind")) {
        match at.op() {
            Op::LandingPad => at.make_cleanup(),
            Op::Call if at.may_unwind() && at.assembly().is_none() && !at.callee_name().starts_with("llvm.") => {
                unwinding.push(at)
            }
            _ => {}
        }
    }
    if !unwinding.is_empty() {
        function.ensure_personality();
        let pad = function.add_block("unwind");
        let builder = Builder::at_end(pad);
        builder.resume(builder.cleanup_pad());
        for call in unwinding.into_iter().rev() {
            call.into_invoke(pad);
        }
    }
    let terminators = function.blocks().into_iter().map(|block| block.terminator());
    terminators.filter(|last| matches!(last.op(), Op::Return | Op::Resume)).collect()
}
