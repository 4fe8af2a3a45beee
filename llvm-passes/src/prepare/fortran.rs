//! Tells the models of flang's runtime what its calls leave out.

use crate::ir::{Builder, FloatTest, Function, IntTest, Module, Op, Type, Value};
use crate::known::requests::descriptors::is_descriptor;

/// These walk the parts of their first argument, if its type is derived.
const WALKERS: [&str; 5] = ["Allocate", "Deallocate", "Assign", "MoveAlloc", "AllocateSource"];

/// In a descriptor: where the type's code is, and the bytes of its head and of each dimension.
const TYPE_OFFSET: u64 = 21;
const PART_BYTES: u64 = 24;
const DERIVED: i64 = 42;

/// The bytes of the descriptor that a pointer leads to, by how it is made or copied.
fn descriptor_bytes(module: Module, pointer: Value) -> Option<u64> {
    let member = |ty: Type, index: Value| Some(ty.member(if ty.is_struct() { index.as_integer()? as u32 } else { 0 }));
    let declared = match pointer.op() {
        Op::Alloca => Some(pointer.allocated_type()),
        Op::Gep => pointer.operands().skip(2).try_fold(pointer.indexed_type(), member),
        _ => pointer.is_global_variable().then(|| pointer.content_type()),
    };
    let copied = |user: Value| {
        let is_copy = user.is_instruction() && user.callee_name().starts_with("llvm.memcpy");
        let is_whole =
            |side| user.operand(side).op() == Op::Alloca && is_descriptor(module, user.operand(side).allocated_type());
        (is_copy && (is_whole(0) || is_whole(1))).then(|| user.operand(2).as_integer())?.map(|bytes| bytes as u64)
    };
    let sized = declared.filter(|&ty| is_descriptor(module, ty)).map(|ty| module.size(ty));
    sized.or_else(|| pointer.is_argument().then(|| pointer.users().into_iter().find_map(copied))?)
}

/// States before each call that walks a descriptor, if it is so, that the type is not derived. Only the types of
/// unoptimised IR show that, by leaving no room for a table. Says whether there was any.
pub fn state_plain_types(module: Module, within: Option<Function>) -> bool {
    let walks = |routine: &Function| {
        let name = routine.name();
        name.starts_with("_FortranA") && WALKERS.iter().any(|ending| name.ends_with(ending))
    };
    let mut calls: Vec<_> = match within {
        Some(function) => {
            function.instructions().into_iter().filter(|at| at.callee().as_ref().is_some_and(walks)).collect()
        }
        None => module.functions().into_iter().filter(walks).flat_map(Function::calls).collect(),
    };
    calls.retain(|call| descriptor_bytes(module, call.operand(0)).is_some_and(|bytes| bytes % PART_BYTES == 0));
    for &call in &calls {
        let (builder, byte) = (Builder::before(call), module.integer(8));
        let code = builder.load(byte, builder.offset_by(call.operand(0), TYPE_OFFSET));
        builder.call(
            module.intrinsic("llvm.assume", &[]),
            &[builder.compare(IntTest::LLVMIntNE, code, byte.integer(DERIVED))],
        );
    }
    !calls.is_empty()
}

/// At zero, flang asks for a run of Bessel functions without their argument, and the first has a slope there.
pub fn restore_bessel_argument(call: Value, symbol: &str) {
    let Some(kind) = symbol.strip_prefix("_FortranABesselJnX0_") else { return };
    let [from] = call.block().predecessors()[..] else { return };
    let is_equality = |test: &Value| {
        matches!(
            test.float_test(),
            Some(FloatTest::LLVMRealOEQ | FloatTest::LLVMRealUEQ | FloatTest::LLVMRealUNE | FloatTest::LLVMRealONE)
        )
    };
    let Some(test) = from.condition().filter(|test| is_equality(test) && test.operand(1).is_zero()) else { return };
    let (builder, x, mut arguments) = (Builder::before(call), test.operand(0), call.arguments());
    arguments.splice(3..3, [x, x.ty().zero(), x.ty().zero()]);
    let signature = call.ty().function(&crate::ir::types_of(&arguments));
    call.call_like(builder.module.declare(&format!("_FortranABesselJn_{kind}"), signature), &arguments);
    call.erase();
}
