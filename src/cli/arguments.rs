//! The command line's grammar and help.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

const EXAMPLES: &str = "\
Examples:
  adjoin run loss.c --fn loss --at '[3, [1.0, 2.0, 3.0]]'
  adjoin grad loss.c --fn loss --args const,dup --header loss_grad.h -o loss_grad.o
  clang-22 $(adjoin flags clang) -O2 program.c";

/// Automatic differentiation for LLVM IR, C, C++ and Fortran
#[derive(Parser)]
#[command(name = "adjoin", version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add a function's gradient, F_grad, to a module and write it out
    Grad(Grad),
    /// Compile a function's gradient and run it at a point
    Run(RunAndSave),
    /// Compare a function's gradient with finite differences; exit 1 if they disagree
    Check(Check),
    /// Compute a function's Jacobian at a point, in the cheaper mode
    Jacobian(crate::matrices::Jacobian),
    /// Compute a function's Hessian at a point
    Hessian(crate::matrices::Hessian),
    /// Compute the product of a function's Hessian with a vector
    Hvp(crate::matrices::Hvp),
    /// Show what a gradient keeps on its tape, by source line, and why
    Explain(crate::explain::Explain),
    /// Build the library that the Python package loads
    #[command(hide = true)]
    Bind(crate::bind::Bind),
    /// Launch a kernel on the CPU for the Python package
    #[command(hide = true)]
    Executor(Input),
    /// Set up the Cargo project in this folder for the adjoin-grad crate
    Init,
    /// Print the path of the compiler plugin
    Plugin,
    /// Print the flags that load the plugin into a compiler or a linker
    Flags(Flags),
    /// Compile C for link-time optimisation with the plugin; set CC='adjoin cc' for a whole project
    #[command(disable_help_flag = true)]
    Cc(Passed),
    /// The same for C++; set CXX='adjoin c++'
    #[command(name = "c++", disable_help_flag = true)]
    Cpp(Passed),
    /// The same for Fortran; set FC='adjoin fc'
    #[command(disable_help_flag = true)]
    Fc(Passed),
    /// Report which compilers and CUDA parts are here, and what to install; exit 1 if adjoin cannot work
    Doctor {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write the headers, the CMake package, the man pages and the shell completions under a prefix
    Unpack {
        /// The folder that is to hold include, lib and share, such as ~/.cargo or ~/.local
        prefix: PathBuf,
    },
}

#[derive(Args)]
pub struct Passed {
    /// The compiler's own
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub arguments: Vec<OsString>,
}

#[derive(Args)]
pub struct Flags {
    /// The program that is to load the plugin
    pub host: Host,
    /// The compiler that will get the flags, such as clang-19, if its LLVM may not be adjoin's
    #[arg(long, value_name = "PROGRAM")]
    pub compiler: Option<OsString>,
    /// Make each derivative warn, as it runs, where it may not be that of the model
    #[arg(long)]
    pub diagnose: bool,
    #[command(flatten)]
    pub declared: Declared,
}

/// What is said about code that cannot be edited.
#[derive(Args)]
pub struct Declared {
    /// A declaration, such as 'inactive NAME' or 'like NAME log1p'
    #[arg(long = "declare", value_name = "TEXT")]
    pub lines: Vec<String>,
    /// A file with a declaration on each line
    #[arg(long = "declarations", value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

/// What to differentiate.
#[derive(Args)]
pub struct Input {
    /// LLVM IR (.ll or .bc, or - for standard input), or a C, C++, CUDA or Fortran source
    pub file: PathBuf,
    /// More such files, which are joined to it, or libraries and objects to link with
    #[arg(value_name = "FILES")]
    pub more_files: Vec<PathBuf>,
    /// The function: its symbol, or its name in the source
    #[arg(long = "fn", value_name = "F")]
    pub function: Option<String>,
    /// Each parameter's activity, between commas [default: floats out, pointers dup, integers const]
    #[arg(long = "args", value_name = "LIST", value_delimiter = ',', requires = "function")]
    #[arg(value_parser = activity)]
    pub activities: Option<Vec<adjoin::Activity>>,
    /// Turn the tape optimisations off, to compare with them
    #[arg(long)]
    pub store_everything: bool,
    /// How large the tape may grow before loops run again instead, such as 4M [default: 64M]
    #[arg(long, value_name = "BYTES", value_parser = byte_count)]
    pub tape_budget: Option<u64>,
    /// Make a GPU kernel that computes one gradient of the function in each thread
    #[arg(long, requires = "function")]
    pub batch: bool,
    #[command(flatten)]
    pub declared: Declared,
    /// More flags for the compiler of a source, such as -I, -D or -march, or for the linker, such as -l
    #[arg(last = true, value_name = "COMPILER_FLAGS")]
    pub compiler_flags: Vec<OsString>,
}

#[derive(Args)]
#[command(after_help = "Without --fn, serves the __adjoin_* and __enzyme_* calls in the file.")]
pub struct Grad {
    #[command(flatten)]
    pub input: Input,
    /// The direction in which derivatives travel; forward adds F_jvp
    #[arg(long, default_value = "reverse", requires = "function")]
    pub mode: Mode,
    /// How many directions one call computes
    #[arg(long, value_name = "N", default_value_t = 1, requires = "function")]
    pub width: u32,
    /// Add two halves, F_augmented and F_reverse, of which the second runs later from a tape
    #[arg(long, requires = "function", conflicts_with_all = ["mode", "width", "batch", "resources"])]
    pub split: bool,
    /// The machine to compile source for, such as aarch64-linux-gnu or wasm32-wasi
    #[arg(long, value_name = "TRIPLE", conflicts_with_all = ["gpu", "batch"])]
    pub target: Option<String>,
    /// The file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// The kind of output [default: by the extension of OUT, or else ll]
    #[arg(long, value_name = "KIND")]
    pub emit: Option<Emit>,
    /// The architecture to write PTX for, such as sm_90 [default: sm_80]
    #[arg(long, value_name = "ARCH")]
    pub gpu: Option<adjoin::Gpu>,
    /// Print each kernel's registers and memory, as ptxas reports them
    #[arg(long, requires = "function")]
    pub resources: bool,
    /// Also write a C header that declares the gradient
    #[arg(long, value_name = "OUT.h", requires = "function")]
    pub header: Option<PathBuf>,
    /// The gradient's symbol [default: F_grad]
    #[arg(long, value_name = "SYMBOL", requires = "function", value_parser = symbol)]
    pub name: Option<String>,
}

#[derive(Args)]
#[command(mut_arg("function", |function| function.required(true)))]
pub struct Run {
    #[command(flatten)]
    pub input: Input,
    /// The direction in which derivatives travel
    #[arg(long, default_value = "reverse")]
    pub mode: Mode,
    /// One entry for each parameter, with arrays for pointers: '[3, [1.0, 2.0, 3.0]]' or '[3, "x.npy"]', or @FILE
    #[arg(long, value_name = "JSON")]
    pub at: String,
    /// The adjoints or tangents before the call, shaped like --at, with null for a constant [default: zeros]
    #[arg(long, value_name = "JSON", visible_alias = "direction")]
    pub shadows: Option<String>,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub launch: Launch,
}

#[derive(Args)]
pub struct RunAndSave {
    /// Write the results to this folder as .npy files, and print their names
    #[arg(long, value_name = "FOLDER", conflicts_with = "json")]
    pub save: Option<PathBuf>,
    /// Warn where the derivative may not be that of the model; `check` always does
    #[arg(long, conflicts_with = "grid")]
    pub diagnose: bool,
    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
#[command(next_help_heading = "GPU kernels")]
pub struct Launch {
    /// The blocks of the launch
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes, requires = "block")]
    pub grid: Option<[u32; 3]>,
    /// The threads of each block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = sizes, requires = "grid")]
    pub block: Option<[u32; 3]>,
    /// The dynamic shared memory that the kernel itself needs, for `extern __shared__`
    #[arg(long, value_name = "BYTES", requires = "grid")]
    pub shared: Option<u32>,
    /// What runs the kernel [default: cpu]
    #[arg(long, requires = "grid")]
    pub device: Option<Device>,
    /// Run blocks and threads in a random order
    #[arg(long, value_name = "SEED", requires = "grid")]
    pub shuffle: Option<u64>,
    /// Fail with a report if threads race for memory
    #[arg(long, requires = "grid")]
    pub races: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mode {
    /// Adjoints, from results back to arguments
    Reverse,
    /// Tangents, from arguments to results
    Forward,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Device {
    /// One fibre for each thread, with no GPU
    Cpu,
    /// The first GPU of the CUDA driver
    Cuda,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub run: Run,
    /// The relative error to accept [default: 1e-6, or 1e-2 if the signature has a float]
    #[arg(long, value_name = "ERROR", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// Compare the slopes along N random directions through each array, and not each entry
    #[arg(long, value_name = "N")]
    pub directions: Option<std::num::NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    /// Textual IR
    Ll,
    /// Bitcode
    Bc,
    /// Optimised assembly
    Asm,
    /// An optimised object file
    Obj,
    /// An optimised shared library
    So,
    /// A WebAssembly module that exports the function, its derivative, malloc and free
    Wasm,
    /// PTX for an NVIDIA GPU, ready to load
    Ptx,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Host {
    /// clang-22 or flang-22, for functions in the same file as the request
    Clang,
    /// clang-22 with link-time optimisation, for functions in other files; give them to every step
    Lld,
    /// opt-22
    Opt,
    /// Stable rustc with -Clto=fat; for Cargo, see `adjoin init`
    Rustc,
}

fn activity(text: &str) -> Result<adjoin::Activity, &'static str> {
    match text.trim() {
        "const" => Ok(adjoin::Activity::Const),
        "dup" => Ok(adjoin::Activity::Dup),
        "out" => Ok(adjoin::Activity::Out),
        _ => Err("expected const, dup or out"),
    }
}

fn sizes(text: &str) -> Result<[u32; 3], &'static str> {
    const EXPECTED: &str = "expected up to three positive numbers between commas, such as 16,16";
    let (mut sizes, mut parts) = ([1; 3], text.split(','));
    for (size, part) in sizes.iter_mut().zip(parts.by_ref()) {
        *size = part.trim().parse().ok().filter(|&size| size > 0).ok_or(EXPECTED)?;
    }
    if parts.next().is_some() { Err(EXPECTED) } else { Ok(sizes) }
}

fn symbol(text: &str) -> Result<String, &'static str> {
    let is_identifier =
        text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_identifier.then(|| text.to_owned()).ok_or("expected a C identifier")
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|error: &f64| error.is_finite() && *error >= 0.0).ok_or("expected a number such as 1e-4")
}

/// Reads a size as `ADJOIN_TAPE_BUDGET` takes it.
fn byte_count(text: &str) -> Result<u64, &'static str> {
    let unit = text.chars().last().and_then(|last| "KMGT".find(last.to_ascii_uppercase()));
    let number = text[..text.len() - usize::from(unit.is_some())].parse::<u64>().ok().filter(|&number| number > 0);
    let bytes = number.and_then(|number| number.checked_mul(1 << unit.map_or(0, |unit| 10 * unit + 10)));
    bytes.ok_or("expected a number of bytes above zero, with K, M, G or T if you like")
}
