//! Refusals, as values.

use std::fmt;

use crate::ir::{Frame, Value, shortened};

/// The most frames that a message shows, so that it stays under twenty lines.
const MAX_FRAMES: usize = 10;
/// Where a fix tells the user to put a body.
pub const IN_SIGHT: &str = "in this file, or compile and link with -flto";

/// The broad reason for a refusal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The request does not fit the function.
    BadRequest,
    /// Active data reaches a function whose body is not in the module.
    MissingBody,
    /// The code does something that has no derivative here.
    Unsupported,
    /// The code is past the limit on size or nesting.
    TooLarge,
    /// A fault in adjoin itself.
    Internal,
}

/// Why a derivative was refused, where, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Diagnostic {
    pub kind: Kind,
    pub cause: String,
    pub fix: String,
    /// The call chain, innermost first.
    pub chain: Vec<Frame>,
    /// The symbol of the innermost function in the chain that a call through a pointer only may reach.
    pub(crate) guess: Option<String>,
    /// The symbols of all the functions whose bodies are lacking.
    pub(crate) missing: Box<[String]>,
    /// Whether it would not arise if the threads that are started ran one after another.
    pub(crate) needs_turns: bool,
}

impl Diagnostic {
    pub(crate) fn new(kind: Kind, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            fix: fix.into(),
            chain: Vec::new(),
            guess: None,
            missing: Box::default(),
            needs_turns: false,
        }
    }

    pub(crate) fn unsupported(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Kind::Unsupported, cause, fix)
    }

    pub(crate) fn bad_request(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(Kind::BadRequest, cause, fix)
    }

    /// Changes the advice on where a missing body must be, which is by default that for a plain compile.
    #[must_use]
    pub fn finding_bodies(self, place: &str) -> Self {
        Self { fix: self.fix.replace(IN_SIGHT, place), ..self }
    }

    /// Adds to the call chain an instruction of the named function.
    pub(crate) fn through(mut self, instruction: Value, function: &str) -> Self {
        let frames = instruction.source_frames();
        if frames.is_empty() {
            self.chain.push(Frame { function: function.to_owned(), location: None });
        }
        self.chain.extend(frames);
        self
    }
}

pub(crate) fn jump(call: Value, callee: &str, function: &str) -> Diagnostic {
    let cause = format!("`{callee}` jumps between functions, which cannot be reversed");
    Diagnostic::unsupported(cause, "return an error code, or throw a C++ exception").through(call, function)
}

impl Diagnostic {
    /// Each frame starts a line.
    pub(crate) fn call_chain(&self) -> impl fmt::Display {
        fmt::from_fn(|f| {
            let hidden = MAX_FRAMES / 2..self.chain.len().saturating_sub(MAX_FRAMES / 2);
            for (depth, frame) in self.chain.iter().enumerate() {
                if !hidden.contains(&depth) {
                    write!(f, "\n  {} {frame}", if depth == 0 { "in" } else { "called from" })?;
                } else if depth == hidden.start {
                    write!(f, "\n  ... {} more calls", hidden.len())?;
                }
            }
            Ok(())
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}\n  fix: {}", self.cause, self.call_chain(), self.fix)
    }
}

pub(crate) fn internal(fault: &str) -> Diagnostic {
    let fault: Vec<_> = fault.lines().take(4).map(shortened).collect();
    Diagnostic::new(
        Kind::Internal,
        format!("internal error: {}", fault.join("\n  ")),
        "report this as a bug, with the program",
    )
}
