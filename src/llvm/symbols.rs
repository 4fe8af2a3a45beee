//! Reads and narrows a module's symbol table.

use std::collections::HashSet;
use std::{iter, ptr, slice};

use inkwell::GlobalVisibility;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::llvm_sys::comdat::LLVMSetComdat;
use inkwell::llvm_sys::core::{
    LLVMAliasGetAliasee, LLVMConstIntGetZExtValue, LLVMGetCalledValue, LLVMGetFirstGlobalAlias, LLVMGetFirstUse,
    LLVMGetNextGlobalAlias, LLVMGetNextUse, LLVMGetNumOperands, LLVMGetOperand, LLVMGetUser, LLVMGetValueName2,
    LLVMInstructionEraseFromParent, LLVMIsACallInst, LLVMIsAConstant, LLVMIsAConstantArray, LLVMIsAConstantStruct,
    LLVMIsAFunction, LLVMIsAGlobalVariable, LLVMReplaceAllUsesWith,
};
use inkwell::llvm_sys::prelude::{LLVMUseRef, LLVMValueRef};
use inkwell::module::{Linkage, Module};
use inkwell::values::{AsValueRef, FunctionValue, GlobalValue};

/// An attribute of the given kind, such as `readonly`, if the function has it there.
pub(crate) fn attribute(function: FunctionValue, place: AttributeLoc, kind: &str) -> Option<Attribute> {
    function.get_enum_attribute(place, Attribute::get_named_enum_kind_id(kind))
}

/// Whether a parameter is the address of a struct that the callee gets a copy of.
pub(crate) fn is_by_value(function: FunctionValue, parameter: u32) -> bool {
    attribute(function, AttributeLoc::Param(parameter), "byval").is_some()
}

pub(crate) fn is_defined(function: FunctionValue) -> bool {
    !function.as_global_value().is_declaration()
}

/// Every name of a function. That includes aliases, which compilers leave when they merge equal bodies.
pub(crate) fn function_symbols<'context>(module: &Module<'context>) -> Vec<(String, FunctionValue<'context>)> {
    let functions = module.get_functions().filter(|function| function.get_intrinsic_id() == 0);
    let mut symbols: Vec<_> = functions.map(|f| (f.get_name().to_string_lossy().into_owned(), f)).collect();
    for alias in aliases(module) {
        // SAFETY: the alias belongs to the module, and LLVM gives the length of its name.
        unsafe {
            let mut length = 0;
            let name = LLVMGetValueName2(alias, &mut length);
            if let Some(function) = as_function(LLVMAliasGetAliasee(alias)) {
                let name = String::from_utf8_lossy(slice::from_raw_parts(name.cast(), length));
                symbols.push((name.into_owned(), function));
            }
        }
    }
    symbols
}

fn objects<'context>(module: &Module<'context>) -> impl Iterator<Item = GlobalValue<'context>> {
    module.get_functions().map(FunctionValue::as_global_value).chain(module.get_globals())
}

pub(crate) fn definitions<'context>(module: &Module<'context>) -> impl Iterator<Item = GlobalValue<'context>> {
    objects(module).filter(|object| !object.is_declaration())
}

pub(crate) fn undefined_symbols(module: &Module) -> Vec<String> {
    let names = objects(module)
        .filter(|object| object.is_declaration())
        .map(|object| object.get_name().to_string_lossy().into_owned());
    names.filter(|name| !name.starts_with("llvm.") && name != "__dso_handle").collect()
}

/// The variables that can change, and that some functions or variables name, themselves or through others.
pub(crate) fn variables_behind<'context>(start: &[GlobalValue<'context>]) -> Vec<GlobalValue<'context>> {
    let (mut pending, mut seen, mut found) =
        (Vec::from_iter(start.iter().map(AsValueRef::as_value_ref)), HashSet::new(), Vec::new());
    while let Some(value) = pending.pop() {
        // SAFETY: each value is a constant or an instruction of a live module, and each cast follows a test of its kind.
        unsafe {
            let blocks = as_function(value).map_or(Vec::new(), |function| function.get_basic_blocks());
            let instructions =
                blocks.into_iter().flat_map(|block| block.get_instructions()).map(|at| at.as_value_ref());
            for user in instructions.chain([value]) {
                let operands = (0..LLVMGetNumOperands(user).cast_unsigned()).map(|index| LLVMGetOperand(user, index));
                pending.extend(operands.filter(|&operand| {
                    !operand.is_null() && !LLVMIsAConstant(operand).is_null() && seen.insert(operand)
                }));
            }
            if !LLVMIsAGlobalVariable(value).is_null() && !GlobalValue::new(value).is_constant() {
                found.push(GlobalValue::new(value));
            }
        }
    }
    found
}

/// Makes every definition private but `roots`, so that optimisation drops whatever they do not reach.
pub(crate) fn keep_only(module: &Module, roots: &[FunctionValue]) {
    for object in definitions(module) {
        match object.get_linkage() {
            // SAFETY: these are LLVM's lists, such as `llvm.used`, to which nothing refers.
            Linkage::Appending if object.get_name().to_bytes().starts_with(b"llvm.") => unsafe { object.delete() },
            // The real definition is in a library, and a second copy of a vtable or a type's name would differ from it.
            Linkage::AvailableExternally => {}
            _ => set_linkage(object, Linkage::Internal),
        }
    }
    for alias in aliases(module) {
        // SAFETY: an alias is a global value.
        unsafe { GlobalValue::new(alias) }.set_linkage(Linkage::Internal);
    }
    for symbol in roots.iter().copied() {
        export(symbol);
    }
}

/// Makes a definition visible, and final enough for LLVM to infer its attributes.
fn export(function: FunctionValue) {
    set_linkage(function.as_global_value(), Linkage::External);
}

/// Removes the list of static constructors, and returns them in the order in which they run.
pub(crate) fn take_constructors<'context>(module: &Module<'context>) -> Vec<FunctionValue<'context>> {
    let Some(list) = module.get_global("llvm.global_ctors") else { return Vec::new() };
    let mut constructors = Vec::new();
    // SAFETY: the verifier has checked that the list is unused, and holds {priority, function, data} entries.
    unsafe {
        let entries = list.get_initializer().map(|entries| LLVMIsAConstantArray(entries.as_value_ref()));
        if let Some(entries) = entries.filter(|entries| !entries.is_null()) {
            for index in 0..LLVMGetNumOperands(entries).cast_unsigned() {
                let entry = LLVMIsAConstantStruct(LLVMGetOperand(entries, index));
                if !entry.is_null() {
                    let priority = LLVMConstIntGetZExtValue(LLVMGetOperand(entry, 0));
                    constructors.extend(as_function(LLVMGetOperand(entry, 1)).map(|function| (priority, function)));
                }
            }
        }
        list.delete();
    }
    constructors.sort_by_key(|&(priority, _)| priority);
    constructors.into_iter().map(|(_, function)| function).collect()
}

/// Turns the thread-local variables that the module defines into ordinary ones.
pub(crate) fn remove_thread_local_storage(module: &Module) {
    for variable in module.get_globals().filter(|variable| variable.is_thread_local() && !variable.is_declaration()) {
        variable.set_thread_local(false);
        let variable = variable.as_value_ref();
        // SAFETY: the uses are listed before any is erased, and each lookup has the variable's type.
        unsafe {
            let present = |edge: LLVMUseRef| (!edge.is_null()).then_some(edge);
            let uses = iter::successors(present(LLVMGetFirstUse(variable)), |&edge| present(LLVMGetNextUse(edge)));
            for user in uses.map(|edge| LLVMGetUser(edge)).collect::<Vec<_>>() {
                let callee = (!LLVMIsACallInst(user).is_null()).then(|| as_function(LLVMGetCalledValue(user)));
                if callee.flatten().is_some_and(|f| f.get_name().to_bytes().starts_with(b"llvm.threadlocal.address")) {
                    LLVMReplaceAllUsesWith(user, variable);
                    LLVMInstructionEraseFromParent(user);
                }
            }
        }
    }
}

pub(super) fn set_linkage(object: GlobalValue, linkage: Linkage) {
    object.set_visibility(GlobalVisibility::Default);
    object.set_linkage(linkage);
    // SAFETY: functions and variables may have a comdat, and null removes it.
    unsafe { LLVMSetComdat(object.as_value_ref(), ptr::null_mut()) };
}

fn aliases(module: &Module) -> impl Iterator<Item = LLVMValueRef> {
    let present = |alias: LLVMValueRef| (!alias.is_null()).then_some(alias);
    // SAFETY: the module is live.
    let first = unsafe { LLVMGetFirstGlobalAlias(module.as_mut_ptr()) };
    // SAFETY: no caller removes an alias.
    iter::successors(present(first), move |&alias| present(unsafe { LLVMGetNextGlobalAlias(alias) }))
}

/// # Safety
///
/// `value` lives in `'context`.
unsafe fn as_function<'context>(value: LLVMValueRef) -> Option<FunctionValue<'context>> {
    // SAFETY: the cast gives a function or null, which becomes `None`.
    unsafe { FunctionValue::new(LLVMIsAFunction(value)) }
}
