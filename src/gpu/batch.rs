//! Turns a CPU function into a kernel that calls it once in each thread.

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::BuilderError;
use inkwell::intrinsics::Intrinsic;
use inkwell::module::Module as Ir;
use inkwell::targets::TargetTriple;
use inkwell::types::BasicMetadataTypeEnum;
use inkwell::values::{BasicMetadataValueEnum, FunctionValue, InstructionValue};

use super::{Gpu, KERNEL_CONVENTION, callee_of, forget_processor, instructions, is_device_code, is_kernel, name_of};
use crate::error::{Error, Result};
use crate::llvm::{self, Machine};
use crate::module::Module;
use crate::signature::{Function, Type};
use crate::{Activity, Request, names};

impl Module {
    /// Makes this a module of device code with one kernel, `NAME_batch`, which runs the function that
    /// `request` names once in each thread. Returns the request for that kernel's gradient.
    ///
    /// The kernel takes a count of threads, and then for each parameter of the function:
    /// an integer, which all threads share; for a float, an array with an entry for each thread; or a
    /// pointer and then the bytes from one thread's data to the next's. An array for the results comes last.
    pub fn batch(&mut self, request: &Request) -> Result<Request> {
        let function = self.function(&request.function)?;
        function.validate(request)?;
        let name = format!("{}_batch", names::identifier(&function.name));
        self.is_from_source = true;
        self.ir.with_dependent(|_, module| {
            let symbols = llvm::function_symbols(module);
            let found = symbols.into_iter().find(|(symbol, _)| *symbol == function.symbol);
            let callee = found.expect("the function was just found").1;
            require_plain(&function, callee)?;
            if module.get_function(&name).is_some() {
                return Err(Error::NameTaken { name: name.clone() });
            }
            if !is_device_code(module) {
                let has_constructors = module.get_global("llvm.global_ctors").is_some();
                llvm::keep_only(module, &[callee]);
                Machine::for_module(module)?.run_passes(module, "globaldce")?;
                require_portable(module, has_constructors)?;
                forget_processor(module);
                module.set_triple(&TargetTriple::create("nvptx64-nvidia-cuda"));
                Machine::for_gpu(module, Gpu::default())?;
            }
            add_kernel(module, &name, callee, &function).expect("the builder is positioned in a block");
            Ok(())
        })?;

        let mut activities = vec![Activity::Const];
        for (parameter, &activity) in function.parameters.iter().zip(&request.activities) {
            activities.push(if activity == Activity::Out { Activity::Dup } else { activity });
            activities.extend((parameter.kind == Type::Pointer).then_some(Activity::Const));
        }
        activities.extend(function.result.map(|_| if request.active_result { Activity::Dup } else { Activity::Const }));
        Ok(Request { function: name, activities, active_result: false, ..request.clone() })
    }
}

fn require_plain(function: &Function, callee: FunctionValue) -> Result<()> {
    if is_kernel(callee) {
        return Err(Error::Launch(format!("`{}` is a kernel already, so it cannot be batched", function.name)));
    }
    let unsupported = |what, ir| Err(Error::UnsupportedType { what, ir, limit: "a batch cannot pass" });
    for (index, parameter) in function.parameters.iter().enumerate() {
        let is_struct = |kind| llvm::attribute(callee, AttributeLoc::Param(index as u32), kind).is_some();
        if let Type::Other { ir, .. } = &parameter.kind {
            return unsupported(function.describe_parameter(index), ir.clone());
        } else if is_struct("byval") || is_struct("sret") {
            return unsupported(function.describe_parameter(index), "struct by value".to_owned());
        }
    }
    match &function.result {
        Some(kind @ (Type::Pointer | Type::Other { .. })) => unsupported("the result".to_owned(), kind.to_string()),
        _ => Ok(()),
    }
}

fn require_portable(module: &Ir, has_constructors: bool) -> Result<()> {
    if let Some(variable) = module.get_globals().find(|variable| has_constructors && !variable.is_constant()) {
        let name = names::readable(&variable.get_name().to_string_lossy());
        return Err(Error::NotPortable { what: format!("`{name}`, which a static constructor may set") });
    }
    let wide = module.get_context().x86_f80_type().into();
    let fault = |at: InstructionValue| match callee_of(at).map(name_of) {
        _ if llvm::inline_assembly(at).is_some() => Some("inline assembly".to_owned()),
        Some(name) if name.starts_with("llvm.x86.") => Some(format!("`{name}`")),
        _ => (at.get_type() == wide).then(|| "`long double`".to_owned()),
    };
    instructions(module).into_iter().find_map(fault).map_or(Ok(()), |what| Err(Error::NotPortable { what }))
}

fn add_kernel<'context>(
    module: &Ir<'context>,
    name: &str,
    callee: FunctionValue<'context>,
    signature: &Function,
) -> Result<(), BuilderError> {
    let context = module.get_context();
    let (word, pointer) = (context.i64_type(), context.ptr_type(AddressSpace::default()));
    let mut parameters: Vec<(String, BasicMetadataTypeEnum)> = vec![("count".to_owned(), context.i32_type().into())];
    for (index, (known, given)) in signature.parameters.iter().zip(callee.get_param_iter()).enumerate() {
        let name = signature.parameter_name(index);
        parameters.push((name.clone(), if given.is_int_value() { given.get_type().into() } else { pointer.into() }));
        parameters.extend((known.kind == Type::Pointer).then(|| (format!("{name}_stride"), word.into())));
    }
    parameters.extend(signature.result.as_ref().map(|_| ("result".to_owned(), pointer.into())));
    let types: Vec<_> = parameters.iter().map(|parameter| parameter.1).collect();
    let kernel = module.add_function(name, context.void_type().fn_type(&types, false), None);
    kernel.set_call_conventions(KERNEL_CONVENTION);
    let nounwind = context.create_enum_attribute(Attribute::get_named_enum_kind_id("nounwind"), 0);
    kernel.add_attribute(AttributeLoc::Function, nounwind);
    for (value, (name, _)) in kernel.get_param_iter().zip(&parameters) {
        value.set_name(name);
    }

    let builder = context.create_builder();
    let [start, work, end] = ["start", "work", "end"].map(|name| context.append_basic_block(kernel, name));
    builder.position_at_end(start);
    let register = |name: &str| {
        let intrinsic = Intrinsic::find(&format!("llvm.nvvm.read.ptx.sreg.{name}.x"));
        let read = intrinsic.and_then(|known| known.get_declaration(module, &[])).expect("LLVM knows the register");
        Ok::<_, BuilderError>(builder.build_call(read, &[], "")?.try_as_basic_value().unwrap_basic().into_int_value())
    };
    let first = builder.build_int_mul(register("ctaid")?, register("ntid")?, "")?;
    let thread = builder.build_int_add(first, register("tid")?, "")?;
    let mut given = kernel.get_param_iter();
    let mut next = || given.next().expect("each parameter was declared");
    let is_wanted = builder.build_int_compare(inkwell::IntPredicate::SLT, thread, next().into_int_value(), "")?;
    builder.build_conditional_branch(is_wanted, work, end)?;

    builder.position_at_end(work);
    let thread = builder.build_int_s_extend(thread, word, "")?;
    let mut arguments = Vec::<BasicMetadataValueEnum>::new();
    for wanted in callee.get_param_iter() {
        let (ty, value) = (wanted.get_type(), next());
        arguments.push(if wanted.is_int_value() {
            value.into()
        } else if wanted.is_pointer_value() {
            let bytes = builder.build_int_mul(thread, next().into_int_value(), "")?;
            llvm::element_address(&builder, context.i8_type().into(), value.into_pointer_value(), bytes)?.into()
        } else {
            builder.build_load(ty, llvm::element_address(&builder, ty, value.into_pointer_value(), thread)?, "")?.into()
        });
    }
    let call = builder.build_call(callee, &arguments, "")?;
    call.set_call_convention(callee.get_call_conventions());
    if let Some(result) = call.try_as_basic_value().basic() {
        let address = llvm::element_address(&builder, result.get_type(), next().into_pointer_value(), thread)?;
        builder.build_store(address, result)?;
    }
    builder.build_unconditional_branch(end)?;
    builder.position_at_end(end);
    builder.build_return(None).map(drop)
}
