//! Links an object file into this process with LLVM's ORC.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_void};
use std::path::Path;
use std::{mem, ptr};

use adjoin_passes::demangle;
use inkwell::llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use inkwell::llvm_sys::error::{LLVMConsumeError, LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use inkwell::llvm_sys::orc2::lljit::{
    LLVMOrcCreateLLJIT, LLVMOrcDisposeLLJIT, LLVMOrcLLJITAddObjectFile, LLVMOrcLLJITGetExecutionSession,
    LLVMOrcLLJITGetMainJITDylib, LLVMOrcLLJITLookup, LLVMOrcLLJITRef,
};
use inkwell::llvm_sys::orc2::{
    LLVMOrcCreateDynamicLibrarySearchGeneratorForPath, LLVMOrcExecutionSessionSetErrorReporter,
    LLVMOrcJITDylibAddGenerator,
};

use super::entry::Code;
use crate::error::{Error, Result, excerpt};

/// What ORC defines to run the destructors that the code has registered with `atexit`.
const RUN_DESTRUCTORS: &str = "__lljit_run_atexits";

/// Linked code, which lives as long as this does. It sees the libraries of the process, such as libm.
pub(super) struct Session {
    jit: LLVMOrcLLJITRef,
    /// The causes of a failed link, which ORC reports aside. Boxed, since ORC keeps the address.
    reports: Box<RefCell<Vec<String>>>,
}

impl Session {
    pub(super) fn new(object: &[u8], libraries: Option<&Path>) -> Result<Self> {
        extern "C" fn record(reports: *mut c_void, error: LLVMErrorRef) {
            // SAFETY: this is the session's own list, and ORC links on the calling thread. The error is ours.
            unsafe { (*reports.cast::<RefCell<Vec<String>>>()).borrow_mut().extend(message(error)) }
        }

        // SAFETY: `jit` is used only once it has been created. ORC takes over the buffer and the generator.
        unsafe {
            let mut jit = ptr::null_mut();
            succeeded(LLVMOrcCreateLLJIT(&mut jit, ptr::null_mut()))?;
            let session = Self { jit, reports: Box::default() };
            let reports = ptr::from_ref(&*session.reports).cast_mut().cast();
            LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(jit), record, reports);

            let library = LLVMOrcLLJITGetMainJITDylib(jit);
            if let Some(file) = libraries {
                let path = CString::new(file.as_os_str().as_encoded_bytes()).expect("a path holds no zero byte");
                let (mut runtime, path, no_filter) = (ptr::null_mut(), path.as_ptr(), ptr::null_mut());
                succeeded(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&mut runtime, path, 0, None, no_filter))?;
                LLVMOrcJITDylibAddGenerator(library, runtime);
            }
            let name = c"adjoin".as_ptr();
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), name);
            succeeded(LLVMOrcLLJITAddObjectFile(jit, library, buffer))?;
            Ok(session)
        }
    }

    /// A function that `entry` added, valid for as long as this is.
    pub(super) fn code(&self, symbol: &str) -> Result<Code> {
        // SAFETY: the callers name only such functions, which have this type.
        Ok(unsafe { mem::transmute::<usize, Code>(self.address(symbol)?) })
    }

    /// The first lookup links the code.
    pub(super) fn address(&self, symbol: &str) -> Result<usize> {
        let symbol = CString::new(symbol).expect("the symbols that adjoin looks up hold no zero byte");
        let mut address = 0;
        // SAFETY: the JIT is live, and the error is ours.
        match unsafe { message(LLVMOrcLLJITLookup(self.jit, &mut address, symbol.as_ptr())) } {
            None => Ok(address as usize),
            Some(failure) => Err(link_error(&self.reports.take().into_iter().next().unwrap_or(failure))),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // SAFETY: ORC defines the function with this type, and nothing uses the code afterwards.
        unsafe {
            if let Ok(address) = self.address(RUN_DESTRUCTORS) {
                mem::transmute::<usize, extern "C" fn()>(address)();
            }
            LLVMConsumeError(LLVMOrcDisposeLLJIT(self.jit));
        }
    }
}

fn link_error(report: &str) -> Error {
    match report.strip_prefix("Symbols not found: [") {
        Some(list) => {
            let mut symbols: Vec<_> = list.split([',', ' ', ']']).filter(|s| !s.is_empty()).map(demangle).collect();
            symbols.sort();
            Error::UndefinedSymbols(symbols)
        }
        None => Error::Codegen(excerpt(report, 4)),
    }
}

/// # Safety
///
/// `error` is null, or an error that has not been consumed.
unsafe fn succeeded(error: LLVMErrorRef) -> Result<()> {
    // SAFETY: as the caller promises.
    unsafe { message(error) }.map_or(Ok(()), |message| Err(Error::Codegen(message)))
}

/// # Safety
///
/// `error` is null, or an error that has not been consumed.
unsafe fn message(error: LLVMErrorRef) -> Option<String> {
    // SAFETY: taking the message consumes the error, and the message is copied before it is freed.
    (!error.is_null()).then(|| unsafe {
        let message = LLVMGetErrorMessage(error);
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        text
    })
}
