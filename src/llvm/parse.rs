//! Reads textual IR and bitcode into a verified module.

use std::mem::ManuallyDrop;
use std::ptr;

use inkwell::context::Context;
use inkwell::debug_info::debug_metadata_version;
use inkwell::llvm_sys::ir_reader;
use inkwell::llvm_sys::prelude::LLVMContextRef;
use inkwell::memory_buffer::MemoryBuffer;
use inkwell::module::Module;

use super::{initialize, take_message};
use crate::error::{Error, Result, excerpt};

const MAX_MESSAGE_LINES: usize = 6;

/// `name` stands for the input in messages.
pub(crate) fn parse<'context>(context: &'context Context, bytes: &[u8], name: &str) -> Result<Module<'context>> {
    // SAFETY: the module has the context's lifetime.
    unsafe { parse_in(context.raw(), bytes, name) }
}

/// # Safety
///
/// `context` lives for `'context`.
#[allow(deprecated, reason = "its successor needs LLVM 22")]
pub(super) unsafe fn parse_in<'context>(context: LLVMContextRef, bytes: &[u8], name: &str) -> Result<Module<'context>> {
    if bytes.starts_with(b"\x7fELF") {
        let message = "it is machine code; give the source, or compile that with -emit-llvm".to_owned();
        return Err(Error::Malformed { name: name.to_owned(), message });
    }
    initialize();
    // The copy ends in the zero byte that LLVM's lexer relies on.
    let buffer = ManuallyDrop::new(MemoryBuffer::create_from_memory_range_copy(bytes, name));
    let (mut module, mut message) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: LLVM takes the buffer. It hands over a message if it fails, and otherwise a module.
    let module = unsafe {
        if ir_reader::LLVMParseIRInContext(context, buffer.as_mut_ptr(), &mut module, &mut message) != 0 {
            return Err(parse_error(name, &take_message(message)));
        }
        Module::new(module)
    };

    // Debug info only supplies source lines, so outdated or broken info is no reason to refuse the code.
    if module.get_debug_metadata_version() != debug_metadata_version() || module.verify().is_err() {
        module.strip_debug_info();
        module.verify().map_err(|message| Error::Unverified {
            name: name.to_owned(),
            message: excerpt(&message.to_string_lossy(), MAX_MESSAGE_LINES),
        })?;
    }
    Ok(module)
}

fn parse_error(name: &str, message: &str) -> Error {
    if let Some(version) = newer_producer(message) {
        return Error::NewerBitcode { name: name.to_owned(), version: version.to_owned() };
    }
    let message = match message.strip_prefix(name) {
        Some(rest) if rest.starts_with(": error: ") => rest.replacen(": error: ", "", 1),
        _ => message.replacen(" error:", "", 1),
    };
    Error::Malformed { name: name.to_owned(), message: excerpt(&message, MAX_MESSAGE_LINES) }
}

/// The bitcode reader ends its messages with `(Producer: 'LLVM23.1.0' Reader: 'LLVM 22.1.8')`.
fn newer_producer(message: &str) -> Option<&str> {
    let (version, _) = message.split_once("Producer: 'LLVM")?.1.split_once('\'')?;
    let major: u32 = version.split('.').next()?.parse().ok()?;
    (major > adjoin_passes::LLVM_MAJOR).then_some(version)
}
