//! Compiles a derivative into this process, and calls it.

mod argument;
mod entry;
mod guarded;
mod kernel;
mod orc;
pub mod profile;
mod rust;
mod split;

use std::mem;

use adjoin_passes::{Element, Options};
use inkwell::module::{Linkage, Module as Ir};
use inkwell::targets::FileType;
use inkwell::values::FunctionValue;

pub use argument::{Argument, Number, Scalar};
pub(crate) use entry::add_entry_by_address;
pub(crate) use guarded::GuardedArray;
pub use split::{CompiledSplit, Tape};

use crate::emit::fortran_routines;
use crate::error::{Error, Result};
use crate::gpu::{self, Buffer, CudaModule, Executor};
use crate::llvm::{self, Machine};
use crate::module::{Derivative, Module, Role};
use crate::signature::{Function, Type};
use argument::Expected;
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

/// What holds the code, and runs it.
enum Runner {
    Host(Session),
    Fibres { executor: Executor, _code: Session },
    Cuda(CudaModule),
}

/// The way into one compiled function.
struct Entry {
    /// A kernel on a GPU has none.
    code: Option<entry::Code>,
    expected: Vec<Expected>,
    /// For a kernel, the position and the size of each struct that it takes by value.
    by_value: Vec<(usize, usize)>,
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

pub(crate) fn require_plain_signature(derivative: &Derivative) -> Result<()> {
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

/// Compiles the original, and a named entry for each of two functions, and runs the static constructors.
fn link<'context>(
    module: &Ir<'context>,
    primal: FunctionValue<'context>,
    entries: [(&str, FunctionValue<'context>, &Function); 2],
    options: Options,
) -> Result<Session> {
    if gpu::is_device_code(module) {
        return Err(Error::DeviceCode);
    }
    let machine = Machine::for_host(module)?;
    let mut roots = vec![primal, entry::add_constructor(module)];
    for (name, function, signature) in entries {
        roots.extend([function, entry::add_entry(module, name, function, signature)]);
    }
    let runtime = [RELEASE_TAPES, FREE_TAPE, TAPE_PEAK, profile::PROFILE]
        .into_iter()
        .filter_map(|name| module.get_function(name));
    roots.extend(runtime.filter(|&function| llvm::is_defined(function)));
    module.strip_debug_info();
    rust::define_runtime(module);
    llvm::keep_only(module, &roots);
    // The original may make requests of its own. Nothing refers to the globals that register their rules.
    let is_registration = |name: &str| name.contains("__adjoin_") || name.contains("__enzyme_");
    for global in module.get_globals().filter(|global| is_registration(&global.get_name().to_string_lossy())) {
        global.set_linkage(Linkage::External);
    }
    machine.run_passes(module, "globaldce")?;
    adjoin_passes::resolve_requests(module, options).map_err(Error::Refused)?;
    llvm::keep_only(module, &roots);
    crate::openmp::prepare_jit(module)?;
    // ORC has no thread-local storage without its own runtime, and this code has one thread.
    llvm::remove_thread_local_storage(module);
    machine.run_passes(module, "default<O3>")?;

    let session = Session::new(&machine.generate(module, FileType::Object)?, &fortran_routines(module))?;
    let construct = session.code(entry::CONSTRUCTOR)?;
    // SAFETY: the code is trusted.
    if !unsafe { construct([].as_mut_ptr()) } {
        return Err(Error::Exception);
    }
    Ok(session)
}

impl Session {
    fn release_tapes(&self) {
        if let Ok(address) = self.address(RELEASE_TAPES) {
            // SAFETY: the runtime defines the function with this type, and it frees only tapes that are idle.
            unsafe { mem::transmute::<usize, extern "C" fn()>(address)() }
        }
    }
}

impl Number {
    fn from_slot(kind: &Type, slot: u64) -> Self {
        match kind {
            Type::Integer { .. } => Self::Integer(slot.cast_signed()),
            _ => Self::Float(f64::from_bits(slot)),
        }
    }
}

impl Compiled {
    fn new(module: &Ir, derivative: &Derivative) -> Result<Self> {
        let [primal, added] = find_pair(module, derivative)?;
        let entries = [(CALL_PRIMAL, primal, &derivative.primal), (CALL_DERIVATIVE, added, &derivative.function)];
        let session = link(module, primal, entries, derivative.request.options)?;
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

impl Entry {
    /// For the original and its derivative, as yet without their code.
    fn pair(derivative: &Derivative, [primal, added]: [FunctionValue; 2]) -> [Self; 2] {
        let primal_roles = (0..derivative.primal.parameters.len()).map(Role::Primal).collect();
        [(primal, primal_roles), (added, derivative.roles())].map(|(function, roles): (_, Vec<Role>)| {
            let expect = |(role, index)| Expected::new(derivative, role, llvm::is_read_only(function, index));
            Self { code: None, expected: roles.into_iter().zip(0..).map(expect).collect(), by_value: Vec::new() }
        })
    }

    fn call(&self, runner: &Runner, function: &Function, arguments: &mut [Argument]) -> Result<Option<Number>> {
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
        unsafe { self.run(runner, function, arguments, &mut slots) }?;
        Ok(function.result.as_ref().map(|kind| Number::from_slot(kind, slots[arguments.len()])))
    }

    /// # Safety
    ///
    /// `slots` were made from `arguments`, with one more for the result.
    unsafe fn run(
        &self,
        runner: &Runner,
        function: &Function,
        arguments: &[Argument],
        slots: &mut [u64],
    ) -> Result<()> {
        let (start, code) = (slots.as_mut_ptr(), || self.code.expect("code on the CPU has an entry"));
        match runner {
            // SAFETY: as the caller promises.
            Runner::Host(_) => unsafe { code()(start) }.then_some(()).ok_or(Error::Exception),
            Runner::Fibres { executor, .. } => {
                let code = code();
                // SAFETY: as the caller promises, and no fibre outlives the launch.
                executor.run(move || _ = unsafe { code(start) }, &self.buffers(function, arguments)?)
            }
            Runner::Cuda(module) => {
                for (slot, _) in slots.iter_mut().zip(&function.parameters).filter(|pair| pair.1.kind == Type::Float) {
                    *slot = (f64::from_bits(*slot) as f32).to_bits().into();
                }
                // SAFETY: as the caller promises, and the arguments borrow their buffers.
                unsafe {
                    module.run(&function.symbol, &mut slots[..arguments.len()], &self.buffers(function, arguments)?)
                }
            }
        }
    }

    fn buffers(&self, function: &Function, arguments: &[Argument]) -> Result<Vec<Buffer>> {
        let mut buffers = Vec::new();
        for (index, argument) in arguments.iter().enumerate() {
            let size = self.by_value.iter().find(|known| known.0 == index).map(|known| known.1);
            let Some(buffer) = argument.buffer(&function.parameter_name(index), index, size.is_some()) else {
                continue;
            };
            if let Some(size) = size.filter(|&size| size > buffer.bytes) {
                let problem = format!("is a struct of {size} bytes, but got {}", buffer.bytes);
                return Err(Error::Argument { parameter: function.describe_parameter(index), problem });
            }
            buffers.push(buffer);
        }
        Ok(buffers)
    }
}
