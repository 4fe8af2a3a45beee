//! Rewrites the forms that compiler flags give to plain arithmetic and plain calls.

use crate::ir::{Builder, FloatTest, Function, Op, Value};
use crate::known::math::{Rule, intrinsic_name};

/// Where one of these may be called, an operation must stay in its place.
const ROUNDING_SETTERS: [&str; 6] =
    ["fesetround", "fesetenv", "feupdateenv", "fesetmode", "llvm.set.rounding", "llvm.x86.sse.ldmxcsr"];

const BINARY: [(&str, Op); 5] =
    [("fadd", Op::FAdd), ("fsub", Op::FSub), ("fmul", Op::FMul), ("fdiv", Op::FDiv), ("frem", Op::FRem)];
const CASTS: [(&str, Op); 6] = [
    ("fptrunc", Op::FPTrunc),
    ("fpext", Op::FPExt),
    ("sitofp", Op::SIToFP),
    ("uitofp", Op::UIToFP),
    ("fptosi", Op::FPToSI),
    ("fptoui", Op::FPToUI),
];
const TESTS: [(&str, FloatTest); 14] = [
    ("oeq", FloatTest::LLVMRealOEQ),
    ("ogt", FloatTest::LLVMRealOGT),
    ("oge", FloatTest::LLVMRealOGE),
    ("olt", FloatTest::LLVMRealOLT),
    ("ole", FloatTest::LLVMRealOLE),
    ("one", FloatTest::LLVMRealONE),
    ("ord", FloatTest::LLVMRealORD),
    ("ueq", FloatTest::LLVMRealUEQ),
    ("ugt", FloatTest::LLVMRealUGT),
    ("uge", FloatTest::LLVMRealUGE),
    ("ult", FloatTest::LLVMRealULT),
    ("ule", FloatTest::LLVMRealULE),
    ("une", FloatTest::LLVMRealUNE),
    ("uno", FloatTest::LLVMRealUNO),
];

fn find<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|row| row.0 == name).map(|row| row.1)
}

pub fn lower(function: Function) {
    let mut calls = function.instructions();
    calls.retain(|at| at.is_call());
    let is_used = |name: &&str| function.module().function(name).is_some_and(|setter| setter.value().is_used());
    let keeps_rounding = !ROUNDING_SETTERS.iter().any(is_used);
    for call in calls {
        let (builder, symbol) = (Builder::before(call), call.callee_name());
        if let Some(resolver) = call.called().resolver() {
            call.set_operand(call.operand_count() - 1, builder.call(resolver, &[]));
        } else if let Some(name) =
            intrinsic_name(&symbol).and_then(|name| name.strip_prefix("experimental.constrained."))
        {
            if keeps_rounding {
                call.replace_with(unconstrained(&builder, call, name));
            }
        } else if let Some(lanes) = by_lanes(&builder, call, &symbol) {
            call.into_call().replace_with(lanes);
        }
    }
}

/// `-frounding-math` and `-ffp-model=strict` make these. Their last operands are text.
fn unconstrained(builder: &Builder, call: Value, name: &str) -> Value {
    let (mut operands, ty) = (call.arguments(), call.ty());
    let texts = operands.split_off(operands.iter().position(|at| at.metadata_text().is_some()).expect("it has one"));
    let overloaded = |types: &[_]| builder.call(builder.module.intrinsic(&format!("llvm.{name}"), types), &operands);
    match name {
        _ if let Some(op) = find(&BINARY, name) => builder.binary(op, operands[0], operands[1]),
        _ if let Some(op) = find(&CASTS, name) => builder.cast(op, operands[0], ty),
        "fcmp" | "fcmps" => {
            let test = texts[0].metadata_text().and_then(|text| find(&TESTS, &text)).expect("the verifier lists them");
            builder.compare_floats(test, operands[0], operands[1])
        }
        "lrint" | "llrint" | "lround" | "llround" => overloaded(&[ty, operands[0].ty()]),
        "powi" | "ldexp" => overloaded(&[ty, operands[1].ty()]),
        _ => overloaded(&[ty]),
    }
}

/// A link finds calls such as `_ZGVdN4v_sin`, of a vector math library, where a compile has the scalar function.
fn by_lanes(builder: &Builder, call: Value, symbol: &str) -> Option<Value> {
    let (shape, name) = symbol.strip_prefix("_ZGV")?.split_once('_')?;
    let (operands, ty) = (call.arguments(), call.ty());
    let is_plain = shape.get(1..2) == Some("N") && ty.is_vector() && operands.iter().all(|operand| operand.ty() == ty);
    if !is_plain || call.callee()?.has_body() || Rule::named(name).is_none() {
        return None;
    }
    let scalar = builder.module.declare(name, ty.scalar().function(&vec![ty.scalar(); operands.len()]));
    let mut result = ty.poison();
    for lane in 0..ty.lanes() {
        let part =
            builder.call(scalar, &operands.iter().map(|&operand| builder.lane(operand, lane)).collect::<Vec<_>>());
        part.mark_pure();
        result = builder.with_lane(result, lane, part);
    }
    Some(result)
}
