//! Declarations of the C++ bridge.

use std::ffi::{c_char, c_void};

use llvm_sys::prelude::{LLVMBasicBlockRef as B, LLVMModuleRef as M, LLVMTypeRef as T, LLVMValueRef as V};

use super::{Module, PluginInfo, Stage, text_from};

pub type Opaque = *mut c_void;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Text {
    start: *const c_char,
    length: usize,
}

impl Text {
    /// Valid during the callback that received it.
    pub fn owned(self) -> String {
        // SAFETY: the bridge gave both, and the text lasts for the callback.
        unsafe { text_from(self.start, self.length) }
    }
}

/// A callback whose context is a `String`.
pub extern "C" fn assign_text(target: Opaque, text: Text) {
    // SAFETY: each caller passes a `String` that outlives the call.
    unsafe { *target.cast::<String>() = text.owned() };
}

/// An integer lies in `low..=high`, and is `remainder` plus some number of times `multiple`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct IntegerFacts {
    pub low: i64,
    pub high: i64,
    pub multiple: i64,
    pub remainder: i64,
}

unsafe extern "C" {
    pub fn adjoin_plugin_info(run: extern "C" fn(Module, Stage) -> bool, version: *const c_char, info: *mut PluginInfo);
    pub fn adjoin_report_error(module: M, message: *const c_char);
    pub fn adjoin_wants_remarks(module: M) -> bool;
    pub fn adjoin_remark(function: V, file: *const c_char, line: u32, column: u32, message: *const c_char);
    pub fn adjoin_optimiser_new(module: M, with_target: bool) -> Opaque;
    pub fn adjoin_optimiser_free(optimiser: Opaque);
    pub fn adjoin_optimiser_run(optimiser: Opaque, function: V, pipeline: *const c_char) -> bool;

    pub fn adjoin_analyses_new(function: V) -> Opaque;
    pub fn adjoin_analyses_free(analyses: Opaque);
    pub fn adjoin_is_irreducible(analyses: Opaque, function: V) -> bool;
    pub fn adjoin_immediate_dominator(analyses: Opaque, block: B) -> B;
    pub fn adjoin_dominates(analyses: Opaque, first: B, second: B) -> bool;
    pub fn adjoin_edge_dominates(analyses: Opaque, from: B, to: B, block: B) -> bool;
    pub fn adjoin_loop_header(analyses: Opaque, block: B, outward: u32) -> B;
    pub fn adjoin_expand_range(analyses: Opaque, pointer: V, header: B, ends: *mut V) -> bool;
    pub fn adjoin_has_range(analyses: Opaque, pointer: V, header: B) -> bool;
    pub fn adjoin_expand_hull(analyses: Opaque, pointer: V, header: B, ends: *mut V) -> bool;
    pub fn adjoin_expand_stride(analyses: Opaque, pointer: V, header: B) -> V;
    pub fn adjoin_stride_multiple(analyses: Opaque, pointer: V, header: B) -> u64;
    pub fn adjoin_may_meet(analyses: Opaque, first: V, second: V) -> bool;
    pub fn adjoin_is_product(analyses: Opaque, value: V, factors: *const V, count: usize) -> bool;
    pub fn adjoin_has_exit_count(analyses: Opaque, header: B, exiting: B) -> bool;
    pub fn adjoin_max_trip_count(analyses: Opaque, header: B) -> u32;
    pub fn adjoin_expand_exit_count(analyses: Opaque, header: B, exiting: B) -> V;
    pub fn adjoin_expand_step(analyses: Opaque, phi: V, no_signed_wrap: *mut bool) -> V;
    pub fn adjoin_constant_step(analyses: Opaque, value: V, header: B) -> i64;
    pub fn adjoin_constant_distance(analyses: Opaque, from: V, to: V, bytes: *mut i64) -> bool;
    pub fn adjoin_may_overwrite(analyses: Opaque, instruction: V, load: V) -> bool;
    pub fn adjoin_integer_facts(analyses: Opaque, value: V, facts: *mut IntegerFacts);
    pub fn adjoin_gep_offset(
        gep: V,
        module: M,
        constant: *mut i64,
        to: Opaque,
        term: extern "C" fn(Opaque, V, i64),
    ) -> bool;
    pub fn adjoin_underlying_object(pointer: V) -> V;

    pub fn adjoin_clone_blocks(blocks: *const B, count: usize, into: V, copies: *mut B);
    pub fn adjoin_clone_function(original: V, signature: T, name: *const c_char) -> V;
    pub fn adjoin_copy_target_attributes(to: V, from: V);
    pub fn adjoin_copy_convention(to: V, to_index: i32, from: V, from_index: i32);
    pub fn adjoin_scrub_metadata(instruction: V);
    pub fn adjoin_confine_to_arguments(function: V);
    pub fn adjoin_number_labels(function: V);
    pub fn adjoin_allow_unwinding(call: V);
    pub fn adjoin_mark_pure(call: V);
    pub fn adjoin_forget_module_flags(module: M);
    pub fn adjoin_mark_fallback(back: V);
    pub fn adjoin_ask_for_jam(back: V, count: u32);
    pub fn adjoin_forbid_unrolling(back: V);
    pub fn adjoin_is_fallback(back: V) -> bool;
    pub fn adjoin_declare_apart(start: V, accesses: *const V, groups: *const u32, count: usize);
    pub fn adjoin_move_before(instruction: V, next: V);
    pub fn adjoin_drop_poison_flags(instruction: V);
    pub fn adjoin_strip_debug_info(function: V);
    pub fn adjoin_keep_global(global: V);
    pub fn adjoin_inline(call: V) -> bool;
    pub fn adjoin_move_body(to: V, from: V);
    pub fn adjoin_drop_body(function: V);
    pub fn adjoin_call_like(old: V, callee: V, arguments: *const V, count: usize) -> V;
    pub fn adjoin_call_to_invoke(call: V, pad: B);
    pub fn adjoin_invoke_to_call(invoke: V) -> V;
    pub fn adjoin_cut_after(instruction: V);
    pub fn adjoin_remove_unreachable_blocks(function: V);
    pub fn adjoin_isolate_edge(from: B, to: B) -> B;
    pub fn adjoin_insert_if(condition: V, before: V) -> V;
    pub fn adjoin_insert_unlikely_if_else(condition: V, before: V, ends: *mut V);
    pub fn adjoin_first_insertion_point(block: B) -> V;

    pub fn adjoin_is_library_function(function: V) -> bool;
    pub fn adjoin_effect_on_other_memory(call: V) -> u32;
    pub fn adjoin_effect_on_hidden_memory(call: V) -> u32;

    pub fn adjoin_demangle(symbol: *const c_char, to: Opaque, done: extern "C" fn(Opaque, Text));
    pub fn adjoin_verify(function: V, to: Opaque, fault: extern "C" fn(Opaque, Text)) -> bool;
    pub fn adjoin_variables_named(function: V, name: *const c_char, to: Opaque, found: extern "C" fn(Opaque, V));
    pub fn adjoin_host_major_version() -> u32;
    pub fn adjoin_is_scalable(ty: T) -> bool;
    pub fn adjoin_fix_vector_length(function: V, scale: u32);
    pub fn adjoin_variable_of(parameter: V) -> llvm_sys::prelude::LLVMMetadataRef;
    pub fn adjoin_plugin_path() -> *const c_char;
    pub fn adjoin_source_frames(instruction: V, to: Opaque, frame: extern "C" fn(Opaque, Text, Text, u32, u32));
    pub fn adjoin_tbaa_fields(access: V, to: Opaque, field: extern "C" fn(Opaque, u64, u64, Text));
    pub fn adjoin_constant_bytes(constant: V, module: M, bytes: *mut u8, count: usize) -> bool;
    pub fn adjoin_float_constant(ty: T, value: f64) -> V;
    pub fn adjoin_float_from_text(ty: T, text: *const c_char) -> V;
    pub fn adjoin_strip_casts(value: V) -> V;
    pub fn adjoin_may_unwind(call: V) -> bool;
    pub fn adjoin_only_reads_memory(call: V) -> bool;
    pub fn adjoin_only_reads_argument(call: V, index: u32) -> bool;
    pub fn adjoin_may_capture_argument(call: V, index: u32) -> bool;
    pub fn adjoin_argument_extent(call: V, index: u32) -> u64;
    pub fn adjoin_may_write_memory(instruction: V) -> bool;
    pub fn adjoin_address_is_taken(function: V) -> bool;
    pub fn adjoin_is_interposable(global: V) -> bool;
    pub fn adjoin_copy_call_if_equal(call: V, pointer: V, target: V) -> V;
    pub fn adjoin_guard_indirect_call(call: V, target: V) -> V;
}
