//! Compiles a derivative into this process, and calls it.

mod argument;
mod bytes;
mod call;
mod entry;
mod guarded;
mod kernel;
mod link;
mod orc;
pub mod profile;
mod rust;
mod sparse;
mod split;

use std::ffi::OsString;
use std::mem;

use adjoin_passes::Element;
use inkwell::module::Module as Ir;
use inkwell::values::FunctionValue;

pub use argument::{Argument, Number, Scalar};
pub(crate) use entry::add_entry_by_address;
pub(crate) use guarded::GuardedArray;
pub(crate) use sparse::SparseLibrary;
pub use split::{CompiledSplit, Tape};

use crate::error::{Error, Result};
use crate::llvm::{self};
use crate::module::{Derivative, Module};
use crate::signature::{Function, Type};
use call::{Entry, Runner};
use link::link;
use orc::Session;

const CALL_PRIMAL: &str = "adjoin.call_primal";
const CALL_DERIVATIVE: &str = "adjoin.call_derivative";
const RELEASE_TAPES: &str = "__adjoin_release_tapes";
const FREE_TAPE: &str = "__adjoin_free_tape";
const TAPE_PEAK: &str = "__adjoin_tape_peak";

/// A function and its derivative as machine code in this process.
///
/// The code is trusted, and the caller vouches for the length of each slice: see [Trust](crate#trust).
/// It has its own copy of the module's global variables, so it stays on one thread.
pub struct Compiled {
    pub(crate) derivative: Derivative,
    primal_entry: Entry,
    derivative_entry: Entry,
    runner: Runner,
}

impl Module {
    /// Optimises and compiles `derivative`, its original and all that they reach, and runs the module's
    /// static constructors.
    ///
    /// Parameters must be integers, `float`, `double` or pointers to arrays of these, and the result
    /// a number or `void`.
    pub fn compile(&self, derivative: &Derivative) -> Result<Compiled> {
        require_plain_signature(derivative)?;
        self.ir.with_dependent(|_, module| Compiled::new(&module.clone(), derivative, &self.link_flags))
    }
}

pub(crate) fn require_plain_signature(derivative: &Derivative) -> Result<()> {
    let primal = &derivative.primal;
    let unsupported = |what, ir| Err(Error::UnsupportedType { what, ir, limit: "cannot be passed as plain numbers" });
    for (index, (parameter, element)) in primal.parameters.iter().zip(&derivative.report.elements).enumerate() {
        let ir = match (&parameter.kind, element) {
            (Type::Other { ir, .. }, _) => ir.clone(),
            (Type::Pointer, Element::Pointer) => "pointer to pointers".to_owned(),
            (Type::Pointer, Element::Mixed) => "pointer to a mix of types".to_owned(),
            (Type::Pointer, Element::Float { bits }) if ![16, 32, 64].contains(bits) => format!("pointer to f{bits}"),
            (Type::Pointer, Element::Integer { bits }) if ![8, 16, 32, 64].contains(bits) => {
                format!("pointer to i{bits}")
            }
            _ => continue,
        };
        return unsupported(primal.describe_parameter(index), ir);
    }
    match &primal.result {
        Some(kind @ (Type::Pointer | Type::Other { .. })) => unsupported("the result".to_owned(), kind.to_string()),
        _ => Ok(()),
    }
}

/// The original and its derivative.
fn find_pair<'context>(module: &Ir<'context>, derivative: &Derivative) -> Result<[FunctionValue<'context>; 2]> {
    // A derivative from another module may name a function of another type here.
    let find = |expected: &Function| {
        let types = |function: &Function| function.parameters.iter().map(|p| p.kind.clone()).collect::<Vec<_>>();
        let fits = |found: Function| types(&found) == types(expected) && found.result == expected.result;
        let function = module.get_function(&expected.symbol).filter(|&f| fits(Function::new("", f)));
        function.filter(|&function| llvm::is_defined(function)).ok_or_else(|| derivative.missing())
    };
    Ok([find(&derivative.primal)?, find(&derivative.function)?])
}

impl Session {
    fn release_tapes(&self) {
        if let Ok(address) = self.address(RELEASE_TAPES) {
            // SAFETY: the runtime defines the function with this type, and it frees only tapes that are idle.
            unsafe { mem::transmute::<usize, extern "C" fn()>(address)() }
        }
    }
}

impl Compiled {
    fn new(module: &Ir, derivative: &Derivative, link_flags: &[OsString]) -> Result<Self> {
        let [primal, added] = find_pair(module, derivative)?;
        let entries = [(CALL_PRIMAL, primal, &derivative.primal), (CALL_DERIVATIVE, added, &derivative.function)];
        let session = link(module, primal, entries, derivative.request.options, link_flags)?;
        let [mut primal_entry, mut derivative_entry] = Entry::pair(derivative, [primal, added]);
        primal_entry.code = Some(session.code(CALL_PRIMAL)?);
        derivative_entry.code = Some(session.code(CALL_DERIVATIVE)?);
        Ok(Self { derivative: derivative.clone(), primal_entry, derivative_entry, runner: Runner::Host(session) })
    }

    /// Calls the derivative, and returns what the original returns.
    ///
    /// The arguments are those of [`Request`](crate::Request): each `Dup` is followed by its shadow, and
    /// each `Out` by a place that its adjoint is added to. The seed comes last if the result is active.
    ///
    /// ```
    /// use adjoin::{Language, Module};
    ///
    /// let mut module = Module::from_source("double f(double x, double y) { return x * y; }", Language::C)?;
    /// let derivative = module.differentiate(&module.function("f")?.request())?;
    /// let (mut dx, mut dy) = (0.0, 0.0);
    /// let arguments = &mut [3.0.into(), (&mut dx).into(), 5.0.into(), (&mut dy).into(), 1.0.into()];
    /// module.compile(&derivative)?.call(arguments)?;
    /// assert_eq!((dx, dy), (5.0, 3.0));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn call(&self, arguments: &mut [Argument]) -> Result<Option<Number>> {
        self.derivative_entry.call(&self.runner, &self.derivative.function, arguments)
    }

    /// Calls the original function, with one argument for each parameter.
    pub fn call_primal(&self, arguments: &mut [Argument]) -> Result<Option<Number>> {
        self.primal_entry.call(&self.runner, &self.derivative.primal, arguments)
    }

    /// The most bytes that the tape held during the last call of the derivative.
    pub fn tape_peak(&self) -> usize {
        // A module whose derivatives need no tape has no runtime.
        let Some(address) = self.runtime_function(TAPE_PEAK) else { return 0 };
        // SAFETY: the runtime defines the function with this type.
        unsafe { mem::transmute::<usize, extern "C" fn() -> usize>(address)() }
    }

    /// How many atomics the last launch executed on global memory. Only the CPU executor counts them.
    pub fn atomics(&self) -> Option<u64> {
        if let Runner::Fibres { executor, .. } = &self.runner { Some(executor.atomics()) } else { None }
    }

    fn runtime_function(&self, symbol: &str) -> Option<usize> {
        if let Runner::Host(session) = &self.runner { session.address(symbol).ok() } else { None }
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        if let Runner::Host(session) = &self.runner {
            session.release_tapes();
        }
    }
}
