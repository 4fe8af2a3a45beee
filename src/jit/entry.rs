//! Gives functions of every signature one signature that Rust can call.

use inkwell::attributes::AttributeLoc;
use inkwell::builder::{Builder, BuilderError};
use inkwell::module::Module;
use inkwell::types::BasicTypeEnum;
use inkwell::values::{BasicValueEnum, FunctionValue, PointerValue};
use inkwell::{AddressSpace, IntPredicate};

use crate::llvm;
use crate::signature::{Function, Type};

/// Takes a slot of 64 bits for each argument, floats as `double`, and stores the result in the next one.
/// Returns false if an exception left the function, since it must not unwind into Rust.
pub(super) type Code = unsafe extern "C" fn(slots: *mut u64) -> bool;

/// The entry that runs the module's static constructors.
pub(super) const CONSTRUCTOR: &str = "adjoin.construct";

/// How the unwinder's header of a Rust panic starts.
const RUST_EXCEPTION_CLASS: u64 = u64::from_ne_bytes(*b"MOZ\0RUST");

/// What the slots of an entry hold.
#[derive(Clone, Copy, PartialEq)]
enum Slots {
    Values { is_result_signed: bool },
    Addresses,
}

/// Adds an entry of type [`Code`] that calls `callee`.
pub(super) fn add_entry<'context>(
    module: &Module<'context>,
    name: &str,
    callee: FunctionValue<'context>,
    signature: &Function,
) -> FunctionValue<'context> {
    let is_result_signed = matches!(signature.result, Some(Type::Integer { unsigned: false, .. }));
    build_entry(module, name, &[callee], Slots::Values { is_result_signed })
        .expect("the builder is positioned in a block")
}

/// Like [`add_entry`], but a number's slot, and the result's, hold the address of a value of its own type.
pub(crate) fn add_entry_by_address<'context>(module: &Module<'context>, name: &str, callee: FunctionValue<'context>) {
    build_entry(module, name, &[callee], Slots::Addresses).expect("the builder is positioned in a block");
}

/// Moves the static constructors into an entry of type [`Code`], since ORC's C interface cannot run them.
pub(super) fn add_constructor<'context>(module: &Module<'context>) -> FunctionValue<'context> {
    let constructors = llvm::take_constructors(module);
    build_entry(module, CONSTRUCTOR, &constructors, Slots::Addresses).expect("the builder is positioned in a block")
}

fn build_entry<'context>(
    module: &Module<'context>,
    name: &str,
    callees: &[FunctionValue<'context>],
    form: Slots,
) -> Result<FunctionValue<'context>, BuilderError> {
    let context = module.get_context();
    let (byte, pointer) = (context.i8_type(), context.ptr_type(AddressSpace::default()));
    let entry = module.add_function(name, byte.fn_type(&[pointer.into()], false), None);
    let slots = entry.get_params()[0].into_pointer_value();
    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(entry, "start"));
    let caught = context.append_basic_block(entry, "caught");
    let slot = |index: u32| {
        let index = context.i32_type().const_int(index.into(), false);
        // SAFETY: an array of integers takes a single index.
        unsafe { builder.build_gep(context.i64_type(), slots, &[index], "") }
    };
    let address = |index| builder.build_load(pointer, slot(index)?, "").map(BasicValueEnum::into_pointer_value);

    for &callee in callees {
        let load = |(parameter, index): (BasicValueEnum<'context>, u32)| match parameter.get_type() {
            kind if form == Slots::Addresses && !kind.is_pointer_type() => {
                builder.build_load(kind, address(index)?, "")
            }
            kind => load_argument(&builder, slot(index)?, kind),
        };
        let arguments = callee.get_param_iter().zip(0..).map(load).collect::<Result<Vec<_>, _>>()?;
        let returned = context.append_basic_block(entry, "returned");
        let call = builder.build_invoke(callee, &arguments, returned, caught, "")?;
        call.set_call_convention(callee.get_call_conventions());
        for index in 0..callee.count_params() {
            let copied = llvm::attribute(callee, AttributeLoc::Param(index), "byval");
            if let Some(copied) = copied {
                call.add_attribute(AttributeLoc::Param(index), copied);
            }
        }
        builder.position_at_end(returned);
        let Some(result) = call.try_as_basic_value().basic() else { continue };
        let last = callee.count_params();
        let (place, value) = match (form, result) {
            (Slots::Addresses, _) => (address(last)?, result),
            (Slots::Values { is_result_signed }, BasicValueEnum::IntValue(integer)) => (
                slot(last)?,
                builder.build_int_cast_sign_flag(integer, context.i64_type(), is_result_signed, "")?.into(),
            ),
            _ => (slot(last)?, builder.build_float_cast(result.into_float_value(), context.f64_type(), "")?.into()),
        };
        builder.build_store(place, value)?;
    }
    builder.build_return(Some(&byte.const_int(1, false)))?;

    // C++'s `catch (...) {}`. LLVM itself has brought the C++ runtime into the process.
    let declare = |name, kind| module.get_function(name).unwrap_or_else(|| module.add_function(name, kind, None));
    let personality = declare("__gxx_personality_v0", context.i32_type().fn_type(&[], true));
    let pad_type = context.struct_type(&[pointer.into(), context.i32_type().into()], false);
    builder.position_at_end(caught);
    let pad = builder.build_landing_pad(pad_type, personality, &[pointer.const_null().into()], false, "")?;
    let exception = builder.build_extract_value(pad.into_struct_value(), 0, "")?;
    // Rust aborts if another runtime frees one of its panics, so that is left alone.
    let class = builder.build_load(context.i64_type(), exception.into_pointer_value(), "")?.into_int_value();
    let rust = context.i64_type().const_int(RUST_EXCEPTION_CLASS, false);
    let [release, failed] = ["release", "failed"].map(|name| context.append_basic_block(entry, name));
    builder.build_conditional_branch(builder.build_int_compare(IntPredicate::EQ, class, rust, "")?, failed, release)?;
    builder.position_at_end(release);
    let begin_catch = declare("__cxa_begin_catch", pointer.fn_type(&[pointer.into()], false));
    builder.build_call(begin_catch, &[exception.into()], "")?;
    builder.build_call(declare("__cxa_end_catch", context.void_type().fn_type(&[], false)), &[], "")?;
    builder.build_unconditional_branch(failed)?;
    builder.position_at_end(failed);
    builder.build_return(Some(&byte.const_zero()))?;
    Ok(entry)
}

fn load_argument<'context>(
    builder: &Builder<'context>,
    slot: PointerValue<'context>,
    kind: BasicTypeEnum<'context>,
) -> Result<BasicValueEnum<'context>, BuilderError> {
    Ok(match kind {
        BasicTypeEnum::IntType(integer) => {
            let wide = builder.build_load(integer.get_context().i64_type(), slot, "")?;
            builder.build_int_truncate_or_bit_cast(wide.into_int_value(), integer, "")?.into()
        }
        BasicTypeEnum::FloatType(float) => {
            let wide = builder.build_load(float.get_context().f64_type(), slot, "")?;
            builder.build_float_cast(wide.into_float_value(), float, "")?.into()
        }
        _ => builder.build_load(kind, slot, "")?,
    })
}
