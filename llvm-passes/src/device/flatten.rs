//! A copy of a function with every call inlined, which takes its shared variables as parameters.

use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use super::stand_ins::{is_barrier, is_warp_barrier};
use super::{assembly, exchanges, math, rules};
use crate::ir::{Builder, Function, Op, Optimiser, Value, demangle};
use crate::known::declared::is_inactive;
use crate::known::library::effect_of;
use crate::known::math::Rule;
use crate::model::limits::LARGEST_KERNEL;
use crate::model::{Diagnostic, Kind, Mode};
use crate::prepare::shortcuts::without_shortcuts;

/// Runs while `noalias` still says which loads leave their loops. Stores that both arms of a branch make are joined.
const SIMPLIFY: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(loop-rotate,licm),gvn,simplifycfg<sink-common-insts>,instcombine<no-verify-fixpoint>";

pub struct Flat {
    pub function: Function,
    /// What the parameters after the original's stand for. One stands for all that are `extern`.
    pub shared: Vec<Value>,
}

fn reads_extra_arguments(function: Function) -> bool {
    let starts_list = |at: &Value| at.callee_name().starts_with("llvm.va_start");
    function.signature().is_variadic() && function.instructions().iter().any(starts_list)
}

/// A function that never returns is a dead end, which calls the original code.
fn inlined_callee(call: Value) -> Option<Function> {
    let callee = call.callee().filter(|callee| callee.has_body() && callee.signature() == call.call_signature())?;
    let is_known = is_inactive(callee) || effect_of(callee).is_some() || Rule::of(call).is_some();
    let is_opaque = is_known || callee.is_interposable();
    (!is_opaque && !callee.has_attribute("noreturn") && !reads_extra_arguments(callee)).then_some(callee)
}

fn refuse_recursion(
    function: Function,
    path: &mut Vec<Function>,
    done: &mut FxHashSet<Function>,
) -> Result<(), Diagnostic> {
    path.push(function);
    for call in function.instructions() {
        let Some(callee) = inlined_callee(call).filter(|callee| !done.contains(callee)) else { continue };
        let outcome = if path.contains(&callee) {
            let name = callee.source_name();
            Err(Diagnostic::unsupported(
                format!("`{name}` is recursive, so a thread's tape has no bound"),
                "write it as a loop",
            ))
        } else {
            refuse_recursion(callee, path, done)
        };
        outcome.map_err(|refusal| refusal.through(call, &demangle(&function.name())))?;
    }
    done.extend(path.pop());
    Ok(())
}

/// Says whether there was anything to inline. Users' rules for `mode` take the place of bodies.
fn inline_calls(function: Function, mode: Option<Mode>) -> Result<bool, Diagnostic> {
    let (mut size, mut changed) = (function.instructions().len(), false);
    // A GPU has no exceptions.
    for call in function.instructions() {
        call.into_call();
    }
    for call in function.instructions().into_iter().filter(|at| at.is_call()) {
        if call.assembly().is_some() {
            assembly::lower(call);
        } else if let Some(ruled) = mode.map_or(Ok(None), |mode| rules::with_slopes(call, mode))? {
            while inline_calls(ruled, None)? {}
            call.set_callee(ruled);
        } else {
            math::expose(call);
        }
    }
    for call in function.instructions().into_iter().rev() {
        let Some(callee) = inlined_callee(call) else { continue };
        size += callee.instructions().len();
        if size > LARGEST_KERNEL {
            let cause = format!("with its calls inlined, the device code has over {LARGEST_KERNEL} instructions");
            return Err(Diagnostic::new(Kind::TooLarge, cause, "split it into several kernels"));
        }
        refuse_recursion(callee, &mut Vec::new(), &mut FxHashSet::default())?;
        if let Some(smooth) = without_shortcuts(callee) {
            call.set_callee(smooth);
        }
        changed |= call.inline();
    }
    Ok(changed)
}

fn is_only_read(pointer: Value) -> bool {
    pointer.users().into_iter().all(|user| user.op() == Op::Load || (user.op() == Op::Gep && is_only_read(user)))
}

/// Whether a shared variable gets its size from the launch.
pub fn is_dynamic(variable: Value) -> bool {
    variable.initializer().is_none()
}

fn shared_variables(value: Value, found: &mut IndexSet<Value>) {
    if value.is_shared_variable() {
        found.insert(value);
    } else if value.is_constant_expression() {
        for operand in value.operands() {
            shared_variables(operand, found);
        }
    }
}

/// A constant, computed from the parameters that stand for the shared variables in it.
fn from_parameters(builder: &Builder, constant: Value, parameter: &dyn Fn(Value) -> Value) -> Option<Value> {
    let mut inside = IndexSet::new();
    shared_variables(constant, &mut inside);
    let operand = |index| from_parameters(builder, constant.operand(index), parameter);
    Some(match constant.op() {
        _ if inside.is_empty() => constant,
        Op::None => builder.cast(Op::AddrSpaceCast, parameter(constant), constant.ty()),
        Op::Gep => builder.offset_by(operand(0)?, constant.gep_offset(builder.module)?.0 as u64),
        op @ (Op::AddrSpaceCast | Op::PtrToInt | Op::IntToPtr) => builder.cast(op, operand(0)?, constant.ty()),
        op @ (Op::Add | Op::Sub) => builder.binary(op, operand(0)?, operand(1)?),
        _ => return None,
    })
}

pub fn flatten(original: Function, mode: Mode) -> Result<Flat, Diagnostic> {
    let (module, name) = (original.module(), demangle(&original.name()));
    refuse_recursion(original, &mut Vec::new(), &mut FxHashSet::default())?;
    let copy = original.clone_as(original.signature(), "adjoin.inlined");
    let optimiser = Optimiser::new(module);
    // Optimising turns calls through pointers into direct ones.
    loop {
        while inline_calls(copy, Some(mode))? {}
        let instructions = copy.instructions();
        for call in instructions.iter().filter(|&&call| call.is_call() && Rule::of(call).is_some()) {
            call.mark_pure();
        }
        // LLVM takes `noalias` to mean that no barrier changes the memory.
        if instructions.iter().any(|&call| is_barrier(call) || is_warp_barrier(call)) {
            for index in 0..copy.parameters().len() {
                copy.remove_parameter_attribute(index, "noalias");
            }
        }
        optimiser.run(copy, SIMPLIFY);
        if !exchanges::replace_loops(copy) && !inline_calls(copy, Some(mode))? {
            break;
        }
    }

    let mut shared = IndexSet::new();
    for instruction in copy.instructions() {
        for operand in instruction.operands() {
            shared_variables(operand, &mut shared);
        }
    }
    // Every `extern` array starts at the same address.
    let dynamic = shared.iter().copied().find(|&variable| is_dynamic(variable));
    shared.retain(|&variable| !is_dynamic(variable) || Some(variable) == dynamic);
    let mut types = original.signature().parameters();
    let first = types.len();
    types.extend(shared.iter().map(|_| module.pointer()));
    let function = copy.clone_as(original.signature().result().function(&types), &format!("{name} "));
    let parameters = function.parameters();
    // Otherwise each thread would copy the struct to its local memory.
    for index in (0..first).filter(|&index| is_only_read(parameters[index])) {
        function.remove_parameter_attribute(index, "byval");
    }
    let parameter = |variable| {
        let variable = dynamic.filter(|_| is_dynamic(variable)).unwrap_or(variable);
        parameters[first + shared.get_index_of(&variable).expect("it was collected")]
    };
    let (instructions, builder) = (function.instructions(), Builder::before(function.entry().start()));
    let mut known = rustc_hash::FxHashMap::default();
    for at in instructions {
        for (index, operand) in
            (0..).zip(at.operands().collect::<Vec<_>>()).filter(|(_, operand)| operand.is_constant())
        {
            let computed = *known.entry(operand).or_insert_with(|| from_parameters(&builder, operand, &parameter));
            let hidden = || {
                Diagnostic::unsupported("the address of a shared variable is hidden in a constant", "index the array")
            };
            at.set_operand(index, computed.ok_or_else(|| hidden().through(at, &name))?);
        }
    }
    Ok(Flat { function, shared: shared.into_iter().collect() })
}
