//! Rewrites device code so that the CPU executor can run it.

use adjoin_passes::MOST_SHARED_BYTES;
use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::builder::{Builder, BuilderError};
use inkwell::module::{Linkage, Module as Ir};
use inkwell::targets::{TargetData, TargetMachine};
use inkwell::types::{BasicMetadataTypeEnum, BasicTypeEnum};
use inkwell::values::{BasicValue, BasicValueEnum, GlobalValue, InstructionOpcode, InstructionValue, IntValue};

use super::bounds::layout_of;
use super::executor::{Hook, REGISTERS, Space};
use super::races::Kind;
use super::schedule::Collective;
use super::{allow_unset_values, callee_of, forget_processor, instructions, is_kernel, name_of};
use crate::error::{Error, Result, excerpt};
use crate::llvm::{self, Machine};

/// What the engine calls, with a message, where a gradient cannot go on.
const STOP: &str = "__adjoin_device_stop";

/// What the code generator calls for a bfloat.
const NARROWINGS: [&str; 2] = ["__truncsfbf2", "__truncdfbf2"];

/// The variables in shared memory, each by its symbol and its size.
pub(crate) struct SharedVariables {
    pub fixed: Vec<(String, usize)>,
    /// The one that every `extern` array stands for, at the largest size that a launch can ask for.
    pub dynamic: Option<(String, usize)>,
}

struct Rewriter<'a, 'context> {
    module: &'a Ir<'context>,
    builder: Builder<'context>,
    layout: TargetData,
}

/// Only what is to run may be left in the module.
pub(crate) fn retarget_to_host(module: &Ir, watches_accesses: bool) -> Result<SharedVariables> {
    undefine_libdevice(module);
    adjoin_passes::lower_device_code(module);
    adjoin_passes::call_device_math(module);
    forget_processor(module);
    allow_unset_values(module);
    module.set_triple(&TargetMachine::get_default_triple());
    let machine = Machine::for_host(module)?;
    use_host_math(module)?;
    // A barrier lets other threads change memory, whatever the attributes say.
    for function in module.get_functions().filter(|&function| llvm::is_defined(function)) {
        let kind = Attribute::get_named_enum_kind_id;
        for id in ["memory", "nosync"].map(kind) {
            function.remove_enum_attribute(AttributeLoc::Function, id);
        }
        for at in 0..function.count_params() {
            function.remove_enum_attribute(AttributeLoc::Param(at), kind("noalias"));
        }
        if is_kernel(function) {
            function.set_call_conventions(0);
        }
    }
    machine.run_passes(module, "globaldce,function(sroa)")?;
    // Cooperative groups ask in PTX for an address that they seldom use.
    if instructions(module).into_iter().filter_map(llvm::inline_assembly).any(|text| !is_prefetch(&text)) {
        machine.run_passes(module, "cgscc(inline,function(sroa,instsimplify,simplifycfg,dce)),globaldce")?;
    }

    let layout = layout_of(module);
    let rewriter = Rewriter { module, builder: module.get_context().create_builder(), layout };
    for (site, instruction) in (0..).zip(instructions(module)) {
        rewriter.builder.position_before(&instruction);
        if let Some(text) = llvm::inline_assembly(instruction) {
            if !is_prefetch(&text) {
                let text = excerpt(String::from_utf8_lossy(&text).trim(), 4);
                return Err(Error::Launch(format!("the CPU executor cannot run this inline PTX: {text}")));
            }
            instruction.erase_from_basic_block();
            continue;
        }
        let is_known = rewriter.watch(instruction, watches_accesses).and_then(|()| rewriter.replace(instruction, site));
        if !is_known.expect("the builder is positioned in a block") {
            let name = callee_of(instruction).map(name_of).unwrap_or_default();
            return Err(Error::Launch(format!("the CPU executor has no `{name}`")));
        }
    }

    Ok(export_shared_variables(module, &rewriter.layout))
}

fn is_prefetch(text: &[u8]) -> bool {
    text.starts_with(b"prefetch.") && text.iter().filter(|&&byte| byte == b';').count() == 1
}

fn export_shared_variables(module: &Ir, layout: &TargetData) -> SharedVariables {
    let all = module.get_globals().filter(|&variable| llvm::is_shared_memory(variable));
    let (dynamic, fixed): (Vec<_>, Vec<_>) = all.partition(|variable| variable.is_declaration());
    let export = |(number, variable): (usize, GlobalValue), content: BasicTypeEnum| {
        let symbol = format!("adjoin.shared.{number}");
        variable.set_name(&symbol);
        variable.set_linkage(Linkage::External);
        variable.set_initializer(&content.const_zero());
        (symbol, layout.get_abi_size(&content) as usize)
    };
    let dynamic = dynamic.first().map(|first| {
        let content = module.get_context().i8_type().array_type(MOST_SHARED_BYTES);
        let whole = module.add_global(content, Some(first.as_pointer_value().get_type().get_address_space()), "");
        whole.set_alignment(dynamic.iter().map(|variable| variable.get_alignment()).fold(16, u32::max));
        for variable in &dynamic {
            variable.as_pointer_value().replace_all_uses_with(whole.as_pointer_value());
        }
        export((fixed.len(), whole), content.into())
    });
    let fixed = fixed.into_iter().enumerate().filter_map(|at| Some(export(at, at.1.get_initializer()?.get_type())));
    SharedVariables { fixed: fixed.collect(), dynamic }
}

fn undefine_libdevice(module: &Ir) {
    let is_libdevice = |&function: &_| llvm::is_defined(function) && name_of(function).starts_with("__nv_");
    for function in module.get_functions().filter(is_libdevice).collect::<Vec<_>>() {
        llvm::undefine(module, function);
    }
}

fn use_host_math(module: &Ir) -> Result<()> {
    let context = module.get_context();
    for (name, wide) in NARROWINGS.into_iter().zip([context.f32_type(), context.f64_type()]) {
        module.add_function(name, context.f32_type().fn_type(&[wide.into()], false), None);
    }
    llvm::link_needed(module, adjoin_passes::HOST_LIBDEVICE, "the executor's library")?;
    for function in NARROWINGS.into_iter().filter_map(|name| module.get_function(name)) {
        function.set_linkage(Linkage::External);
    }
    for function in module.get_functions().filter(|&function| !llvm::is_defined(function)) {
        let symbol = name_of(function);
        let Some(name) = symbol.strip_prefix("__nv_").map(|name| name.trim_start_matches("fast_")) else { continue };
        let host = module.get_function(name).unwrap_or_else(|| module.add_function(name, function.get_type(), None));
        function.replace_all_uses_with(host);
    }
    Ok(())
}

fn operand(instruction: InstructionValue, index: u32) -> BasicValueEnum {
    instruction.get_operand(index).and_then(|operand| operand.value()).expect("the instruction has that operand")
}

impl<'context> Rewriter<'_, 'context> {
    fn number(&self, number: u64) -> BasicValueEnum<'context> {
        self.module.get_context().i64_type().const_int(number, false).into()
    }

    fn widened(&self, value: BasicValueEnum<'context>) -> Result<IntValue<'context>, BuilderError> {
        let context = self.module.get_context();
        let bits = match value {
            BasicValueEnum::PointerValue(address) => self.builder.build_ptr_to_int(address, context.i64_type(), "")?,
            BasicValueEnum::FloatValue(_) => {
                self.builder.build_bit_cast(value, context.i32_type(), "")?.into_int_value()
            }
            _ => value.into_int_value(),
        };
        self.builder.build_int_z_extend_or_bit_cast(bits, context.i64_type(), "")
    }

    /// Every hook takes and returns words.
    fn call(&self, hook: Hook, arguments: &[BasicValueEnum<'context>]) -> Result<IntValue<'context>, BuilderError> {
        let context = self.module.get_context();
        let word = context.i64_type();
        let mut words =
            arguments.iter().map(|&value| self.widened(value).map(Into::into)).collect::<Result<Vec<_>, _>>()?;
        words.resize(hook.parameters(), word.const_zero().into());
        let signature = word.fn_type(&vec![BasicMetadataTypeEnum::from(word); words.len()], false);
        let address = word.const_int(hook.address() as u64, false);
        let callee = address.const_to_pointer(context.ptr_type(AddressSpace::default()));
        let call = self.builder.build_indirect_call(signature, callee, &words, "")?;
        Ok(call.try_as_basic_value().unwrap_basic().into_int_value())
    }

    /// Reports each atomic to the executor, and each other access if it is to look for races.
    fn watch(&self, at: InstructionValue<'context>, watches_accesses: bool) -> Result<(), BuilderError> {
        let size = |ty: BasicTypeEnum| self.number(self.layout.get_store_size(&ty));
        let callee = callee_of(at).map(name_of).unwrap_or_default();
        let accesses = match at.get_opcode() {
            InstructionOpcode::AtomicRMW | InstructionOpcode::AtomicCmpXchg => {
                vec![(0, size(operand(at, 1).get_type()), Kind::Atomic)]
            }
            _ if !watches_accesses => vec![],
            InstructionOpcode::Load => {
                vec![(0, size(at.get_type().try_into().expect("a load has a value")), Kind::Read)]
            }
            InstructionOpcode::Store => vec![(1, size(operand(at, 0).get_type()), Kind::Write)],
            _ if callee.starts_with("llvm.memset") => vec![(0, operand(at, 2), Kind::Write)],
            _ if callee.starts_with("llvm.memcpy") || callee.starts_with("llvm.memmove") => {
                vec![(1, operand(at, 2), Kind::Read), (0, operand(at, 2), Kind::Write)]
            }
            _ => vec![],
        };
        for (address, bytes, kind) in accesses {
            self.call(Hook::Access, &[operand(at, address), bytes, self.number(kind as u64)])?;
        }
        Ok(())
    }

    /// Turns a call of a device intrinsic into one of a hook. False if the executor does not know it.
    fn replace(&self, call: InstructionValue<'context>, site: u64) -> Result<bool, BuilderError> {
        let symbol = callee_of(call).map(name_of).unwrap_or_default();
        let Some(name) = symbol.strip_prefix("llvm.nvvm.") else {
            let message = match symbol.as_str() {
                STOP | "__assertfail" => operand(call, 0),
                "llvm.trap" => self.number(0),
                // The device's function of this name takes other arguments than libc's.
                "vprintf" => return Ok(false),
                _ => return Ok(true),
            };
            self.call(Hook::Stop, &[message])?;
            call.erase_from_basic_block();
            return Ok(true);
        };
        let arguments = (0..call.get_num_operands() - 1).map(|index| operand(call, index));
        let register = name.strip_prefix("read.ptx.sreg.").and_then(|name| REGISTERS.iter().position(|&r| r == name));
        let result = if let Some(register) = register {
            self.call(Hook::Register, &[self.number(register as u64)])?
        } else if let Some(space) = name.strip_prefix("isspacep.").and_then(Space::named) {
            self.call(Hook::IsInSpace, &[operand(call, 0), self.number(space as u64)])?
        } else if let Some(collective) = Collective::ALL.iter().position(|known| known.1 == name) {
            let words = [self.number(collective as u64), self.number(site)].into_iter().chain(arguments);
            self.call(Hook::Collective, &words.collect::<Vec<_>>())?
        } else if name.starts_with("membar.") {
            self.number(0).into_int_value()
        } else {
            return Ok(false);
        };
        if let Ok(ty) = BasicTypeEnum::try_from(call.get_type()) {
            let bits = if ty.is_int_type() { ty.into_int_type() } else { self.module.get_context().i32_type() };
            let value =
                self.builder.build_bit_cast(self.builder.build_int_truncate_or_bit_cast(result, bits, "")?, ty, "")?;
            llvm::replace_uses(call, value.as_basic_value_enum());
        }
        call.erase_from_basic_block();
        Ok(true)
    }
}
