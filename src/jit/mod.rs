//! Compiles a derivative into this process, and calls it.

mod argument;
mod entry;
mod guarded;
mod orc;
pub mod profile;
mod rust;

use std::mem;

use adjoin_passes::Element;
use inkwell::module::Module as Ir;
use inkwell::targets::FileType;

pub use argument::{Argument, Number, Scalar};
pub(crate) use guarded::GuardedArray;

use crate::emit::fortran_routines;
use crate::error::{Error, Result};
use crate::llvm::{self, Machine};
use crate::module::{Derivative, Module, Role};
use crate::signature::{Function, Type};
use argument::Expected;
use orc::Session;

const CALL_PRIMAL: &str = "adjoin.call_primal";
const CALL_DERIVATIVE: &str = "adjoin.call_derivative";
const RELEASE_TAPES: &str = "__adjoin_release_tapes";
const TAPE_PEAK: &str = "__adjoin_tape_peak";

/// A function and its derivative as machine code in this process.
///
/// The code is trusted, and the caller vouches for the length of each slice: see [Trust](crate#trust).
/// It has its own copy of the module's global variables, so it stays on one thread.
pub struct Compiled {
    pub(crate) derivative: Derivative,
    primal_entry: Entry,
    derivative_entry: Entry,
    session: Session,
}

/// The way into one compiled function.
struct Entry {
    code: entry::Code,
    expected: Vec<Expected>,
}

impl Module {
    /// Optimises and compiles `derivative`, its original and all that they reach, and runs the module's
    /// static constructors.
    ///
    /// Parameters must be integers, `float`, `double` or pointers to arrays of these, and the result
    /// a number or `void`.
    pub fn compile(&self, derivative: &Derivative) -> Result<Compiled> {
        require_plain_signature(derivative)?;
        self.ir.with_dependent(|_, module| Compiled::new(&module.clone(), derivative))
    }
}

fn require_plain_signature(derivative: &Derivative) -> Result<()> {
    let primal = &derivative.primal;
    let unsupported = |what, ir| Err(Error::UnsupportedType { what, ir, limit: "cannot be passed as plain numbers" });
    for (index, (parameter, element)) in primal.parameters.iter().zip(&derivative.report.elements).enumerate() {
        let ir = match (&parameter.kind, element) {
            (Type::Other { ir, .. }, _) => ir.clone(),
            (Type::Pointer, Element::Pointer) => "pointer to pointers".to_owned(),
            (Type::Pointer, Element::Mixed) => "pointer to a mix of types".to_owned(),
            (Type::Pointer, Element::Float { bits }) if ![32, 64].contains(bits) => format!("pointer to f{bits}"),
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

impl Compiled {
    fn new(module: &Ir, derivative: &Derivative) -> Result<Self> {
        let machine = Machine::for_host(module)?;
        // A derivative from another module may name a function of another type here.
        let find = |expected: &Function| {
            let types = |function: &Function| function.parameters.iter().map(|p| p.kind.clone()).collect::<Vec<_>>();
            let fits = |found: Function| types(&found) == types(expected) && found.result == expected.result;
            let function = module.get_function(&expected.symbol).filter(|&f| fits(Function::new("", f)));
            function.filter(|&function| llvm::is_defined(function)).ok_or_else(|| derivative.missing())
        };
        let (primal, added) = (find(&derivative.primal)?, find(&derivative.function)?);

        let mut roots = vec![primal, added, entry::add_constructor(module)];
        roots.push(entry::add_entry(module, CALL_PRIMAL, primal, &derivative.primal));
        roots.push(entry::add_entry(module, CALL_DERIVATIVE, added, &derivative.function));
        let runtime =
            [RELEASE_TAPES, TAPE_PEAK, profile::PROFILE].into_iter().filter_map(|name| module.get_function(name));
        roots.extend(runtime.filter(|&function| llvm::is_defined(function)));
        module.strip_debug_info();
        rust::define_runtime(module);
        llvm::keep_only(module, &roots);
        // ORC has no thread-local storage without its own runtime, and this code has one thread.
        llvm::remove_thread_local_storage(module);
        machine.run_passes(module, "globaldce,default<O3>")?;

        let session = Session::new(&machine.generate(module, FileType::Object)?, &fortran_routines(module))?;
        let entry = |name, function, roles: Vec<Role>| {
            let expect = |(role, index)| Expected::new(derivative, role, llvm::is_read_only(function, index));
            // SAFETY: `add_entry` gave the function this type, and the session is kept beside the pointer.
            let code = unsafe { mem::transmute::<usize, entry::Code>(session.address(name)?) };
            Ok(Entry { code, expected: roles.into_iter().zip(0..).map(expect).collect() })
        };
        let primal_roles = (0..derivative.primal.parameters.len()).map(Role::Primal).collect();
        let primal_entry = entry(CALL_PRIMAL, primal, primal_roles)?;
        let derivative_entry = entry(CALL_DERIVATIVE, added, derivative.roles())?;
        // SAFETY: `add_constructor` gave the function this type, and it reads no slots.
        let construct = unsafe { mem::transmute::<usize, entry::Code>(session.address(entry::CONSTRUCTOR)?) };
        // SAFETY: the code is trusted.
        if !unsafe { construct([].as_mut_ptr()) } {
            return Err(Error::Exception);
        }
        Ok(Self { derivative: derivative.clone(), primal_entry, derivative_entry, session })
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
        self.derivative_entry.call(&self.derivative.function, arguments)
    }

    /// Calls the original function, with one argument for each parameter.
    pub fn call_primal(&self, arguments: &mut [Argument]) -> Result<Option<Number>> {
        self.primal_entry.call(&self.derivative.primal, arguments)
    }

    /// The most bytes that the tape held during the last call of the derivative.
    pub fn tape_peak(&self) -> usize {
        // A module whose derivatives need no tape has no runtime.
        let Ok(address) = self.session.address(TAPE_PEAK) else { return 0 };
        // SAFETY: the runtime defines the function with this type.
        unsafe { mem::transmute::<usize, extern "C" fn() -> usize>(address)() }
    }
}

impl Drop for Compiled {
    fn drop(&mut self) {
        if let Ok(address) = self.session.address(RELEASE_TAPES) {
            // SAFETY: the runtime defines the function with this type, and no call is under way.
            unsafe { mem::transmute::<usize, extern "C" fn()>(address)() }
        }
    }
}

impl Entry {
    fn call(&self, function: &Function, arguments: &mut [Argument]) -> Result<Option<Number>> {
        function.expect_arguments("arguments", arguments.len())?;
        let mut copies = Vec::new();
        let mut slots = Vec::with_capacity(arguments.len() + 1);
        for (index, (expected, parameter)) in self.expected.iter().zip(&function.parameters).enumerate() {
            let previous = index.checked_sub(1).map(|previous| &arguments[previous]);
            let slot = expected.slot(&parameter.kind, &arguments[index], previous, &mut copies);
            let unsuitable = |problem| Error::Argument { parameter: function.describe_parameter(index), problem };
            slots.push(slot.map_err(unsuitable)?);
        }
        slots.push(0);
        // SAFETY: there is a slot of the right kind for each parameter, and one for the result. Memory that
        // may be written is borrowed mutably, or is a copy. The code and the lengths are trusted.
        if !unsafe { (self.code)(slots.as_mut_ptr()) } {
            return Err(Error::Exception);
        }
        let result = slots[arguments.len()];
        Ok(function.result.as_ref().map(|kind| match kind {
            Type::Integer { .. } => Number::Integer(result.cast_signed()),
            _ => Number::Float(f64::from_bits(result)),
        }))
    }
}
