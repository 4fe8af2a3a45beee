//! Shields the command from the foreign code that it runs: explains crashes, and keeps its output apart.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsFd;
use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering};
use std::{io, mem, ptr};

use crate::FAILURE;

/// What the command is doing, which tells whose fault a crash is.
#[derive(Clone, Copy)]
pub enum Stage {
    Reading,
    Compiling,
    Running,
    Finished,
}

static STAGE: AtomicU8 = AtomicU8::new(0);

/// From here on, a crash ends the process with a message that suits `stage`.
pub fn enter(stage: Stage) {
    static WATCH_EXIT: Once = Once::new();
    STAGE.store(stage as u8, Ordering::Relaxed);
    // SAFETY: the handler lives as long as the process.
    WATCH_EXIT.call_once(|| _ = unsafe { libc::atexit(explain_exit) });
    // SAFETY: zeros are a valid `sigaction`, and the handler calls only async-signal-safe functions.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = explain_crash as extern "C" fn(c_int) as usize;
        // Rust has given each thread a spare stack, so an overflow is explained too.
        action.sa_flags = libc::SA_ONSTACK;
        for signal in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGABRT] {
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// From here on, an exit is the command's own.
pub fn finish() {
    STAGE.store(Stage::Finished as u8, Ordering::Relaxed);
}

/// The function's own status, often zero, would pass for the command's.
extern "C" fn explain_exit() {
    if STAGE.load(Ordering::Relaxed) == Stage::Running as u8 {
        // SAFETY: a null stream stands for all of them.
        unsafe { libc::fflush(ptr::null_mut()) };
        fail("error: the function ended the program, with `exit` or `stop`\n");
    }
}

extern "C" fn explain_crash(signal: c_int) {
    let stage = STAGE.load(Ordering::Relaxed);
    let message = match signal {
        _ if stage == Stage::Reading as u8 => "error: LLVM crashed while reading the input, which is likely damaged\n",
        _ if stage == Stage::Compiling as u8 => "error: adjoin crashed while compiling; please report this input\n",
        libc::SIGABRT => "error: the function aborted\n",
        libc::SIGFPE => "error: the function divided an integer by zero\n",
        libc::SIGILL | libc::SIGTRAP => "error: the function hit a trap, or an instruction that this CPU lacks\n",
        _ => "error: the function made an invalid memory access; is each array in --at as long as it expects?\n",
    };
    fail(message);
}

fn fail(message: &'static str) -> ! {
    // SAFETY: the message is static.
    unsafe {
        libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        libc::_exit(FAILURE.into());
    }
}

/// Returns standard output, and sends whatever else is printed there to standard error.
pub fn reserve_stdout() -> io::Result<File> {
    let reserved = io::stdout().as_fd().try_clone_to_owned()?;
    // SAFETY: both descriptors stay open.
    if unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(reserved.into())
}
