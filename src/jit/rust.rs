//! Stands in for the parts of Rust's standard library that one crate's IR only declares: allocation and panics.

use std::alloc::{GlobalAlloc, Layout, System};
use std::process;

use adjoin_passes::demangle;
use inkwell::AddressSpace;
use inkwell::attributes::AttributeLoc;
use inkwell::builder::BuilderError;
use inkwell::module::Module;
use inkwell::values::FunctionValue;

use crate::llvm;

pub(super) fn define_runtime(module: &Module) {
    for function in module.get_functions().filter(|&function| !llvm::is_defined(function)) {
        if let Some(address) = stand_in(function) {
            forward(module, function, address).expect("the builder has a position");
        }
    }
}

fn stand_in(function: FunctionValue) -> Option<*const ()> {
    let symbol = function.get_name().to_str().ok()?;
    // Never called, since no panic unwinds.
    if symbol == "rust_eh_personality" {
        return Some(panicked as *const ());
    }
    if !symbol.starts_with("_R") {
        return None;
    }
    Some(match demangle(symbol).rsplit("::").next()? {
        "__rust_alloc" => allocate as *const (),
        "__rust_alloc_zeroed" => allocate_zeroed as *const (),
        "__rust_realloc" => reallocate as *const (),
        "__rust_dealloc" => deallocate as *const (),
        name if name.starts_with("__rust_no_alloc_shim") => nothing as *const (),
        _ => llvm::attribute(function, AttributeLoc::Function, "noreturn").map(|_| panicked as *const ())?,
    })
}

/// Makes `function` call the code at `address` in this process.
fn forward(module: &Module, function: FunctionValue, address: *const ()) -> Result<(), BuilderError> {
    let context = module.get_context();
    let builder = context.create_builder();
    builder.position_at_end(context.append_basic_block(function, ""));
    let address = context.i64_type().const_int(address as u64, false);
    let target = address.const_to_pointer(context.ptr_type(AddressSpace::default()));
    let arguments: Vec<_> = function.get_param_iter().map(Into::into).collect();
    let result = builder.build_indirect_call(function.get_type(), target, &arguments, "")?.try_as_basic_value().basic();
    builder.build_return(result.as_ref().map(|result| result as _)).map(drop)
}

extern "C" fn nothing() {}

extern "C" fn panicked() -> ! {
    eprintln!("the function panicked");
    process::abort()
}

unsafe extern "C" fn allocate(size: usize, align: usize) -> *mut u8 {
    // SAFETY: Rust code calls this and the next three as it would its own allocator.
    unsafe { System.alloc(Layout::from_size_align_unchecked(size, align)) }
}

unsafe extern "C" fn allocate_zeroed(size: usize, align: usize) -> *mut u8 {
    // SAFETY: as for `allocate`.
    unsafe { System.alloc_zeroed(Layout::from_size_align_unchecked(size, align)) }
}

unsafe extern "C" fn reallocate(memory: *mut u8, size: usize, align: usize, new_size: usize) -> *mut u8 {
    // SAFETY: as for `allocate`.
    unsafe { System.realloc(memory, Layout::from_size_align_unchecked(size, align), new_size) }
}

unsafe extern "C" fn deallocate(memory: *mut u8, size: usize, align: usize) {
    // SAFETY: as for `allocate`.
    unsafe { System.dealloc(memory, Layout::from_size_align_unchecked(size, align)) }
}
