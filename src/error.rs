//! Every way in which the library fails.

use adjoin_passes::LLVM_MAJOR;
use std::io;
use std::path::PathBuf;

use adjoin_passes::Diagnostic;

/// The result of a call into this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a module could not be loaded, differentiated, emitted or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// An input file could not be read.
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: io::Error },
    /// A temporary file for a compiler or a linker could not be used.
    #[error("cannot use a temporary file")]
    Scratch(#[source] io::Error),
    /// A compiler could not be started.
    #[error("cannot run {program}: install {package}, or set {variable} to its path")]
    MissingTool { program: String, package: &'static str, variable: &'static str, source: io::Error },
    /// A compiler or a linker rejected its input.
    #[error("{program} failed:\n{output}")]
    ToolFailed { program: String, output: String },
    /// The input is neither textual IR nor bitcode.
    #[error("{name} is not valid LLVM IR: {message}")]
    Malformed { name: String, message: String },
    /// The input is of a kind that adjoin does not read.
    #[error("{name} is {kind}, which adjoin does not read: {advice}")]
    WrongKind { name: String, kind: &'static str, advice: &'static str },
    /// Several inputs do not make one module.
    #[error("cannot join {name} to the files before it: {message}")]
    Unlinkable { name: String, message: String },
    /// The input is bitcode that this version of LLVM cannot read yet.
    #[error(
        "{name} is bitcode from LLVM {version}, which is newer than adjoin's LLVM {LLVM_MAJOR}: compile it with clang-{LLVM_MAJOR}"
    )]
    NewerBitcode { name: String, version: String },
    /// The input parses, but breaks the rules of the IR.
    #[error("{name} fails LLVM's verifier: {message}")]
    Unverified { name: String, message: String },
    /// No function has the name.
    #[error("no function is named `{name}`{}", list("; did you mean one of these?", suggestions))]
    UnknownFunction { name: String, suggestions: Vec<String> },
    /// Several functions have the name.
    #[error("`{name}` is ambiguous{}", list("; name one of these in full:", candidates))]
    AmbiguousFunction { name: String, candidates: Vec<String> },
    /// The function is declared, but defined elsewhere.
    #[error("`{name}` is only declared here: load the file that defines it")]
    NoBody { name: String },
    /// The name for the derivative is in use.
    #[error("the module already has a symbol named `{name}`: give the derivative another name")]
    NameTaken { name: String },
    /// A request does not have one activity for each parameter.
    #[error("expected {expected} activities, one for each parameter of {signature}, but got {found}")]
    ActivityCount { signature: String, expected: usize, found: usize },
    /// An activity does not suit its parameter.
    #[error("{parameter} {problem}")]
    Activity { parameter: String, problem: &'static str },
    /// The engine refused one or more requests.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
    Refused(Vec<Diagnostic>),
    /// The module's target cannot be compiled for, or cannot run on this machine.
    #[error("cannot use the target {triple}: {message}")]
    Target { triple: String, message: String },
    /// LLVM could not produce or load machine code.
    #[error("cannot generate code: {0}")]
    Codegen(String),
    /// The code to run needs symbols that neither it nor this process defines.
    #[error("cannot run the function, which needs symbols that are not defined; name their files or libraries too{}", list(":", .0))]
    UndefinedSymbols(Vec<String>),
    /// A parameter or the result has a type that cannot be passed from outside.
    #[error("{what} has the type {ir}, which {limit}; wrap the function in one that takes numbers and arrays")]
    UnsupportedType { what: String, ir: String, limit: &'static str },
    /// A call does not have one argument for each parameter.
    #[error("expected {expected} {what}, one for each parameter of {signature}, but got {found}")]
    ArgumentCount { what: &'static str, signature: String, expected: usize, found: usize },
    /// An argument does not suit its parameter.
    #[error("{parameter} {problem}")]
    Argument { parameter: String, problem: String },
    /// The operation is defined for gradients alone.
    #[error("`{name}` is a forward-mode derivative, and this needs a reverse-mode one")]
    NotReverse { name: String },
    /// The operation is defined for forward mode alone.
    #[error("`{name}` is a reverse-mode derivative, and this needs a forward-mode one")]
    NotForward { name: String },
    /// A gradient with no active input has nothing to compare.
    #[error("there is nothing to check: no active parameter holds a float")]
    NothingToCheck,
    /// A C++ exception left the function.
    #[error("the function threw an exception")]
    Exception,
    /// A part of CUDA's compiler is not installed.
    #[error(
        "cannot find {what}: run `pip install nvidia-cuda-nvcc-cu12`, install a CUDA toolkit, or set {variable} to the file's path"
    )]
    MissingToolkit { what: &'static str, variable: &'static str },
    /// PTX was asked of code for a CPU.
    #[error("this is CPU code, which has no PTX: add --batch to make a kernel of the function")]
    NotDeviceCode,
    /// Machine code for a CPU, or a plain call, was asked of device code.
    #[error("this is GPU code: write it with --emit ptx, or launch a kernel with --grid and --block")]
    DeviceCode,
    /// A launch was asked of a function that is no kernel.
    #[error("`{name}` is not a kernel, so it cannot be launched: add --batch to make a kernel of it")]
    NotKernel { name: String },
    /// A function that is to become a kernel uses what only a CPU has.
    #[error("a GPU cannot run this function, which uses {what}")]
    NotPortable { what: String },
    /// Device code needs symbols that neither it nor libdevice defines.
    #[error("the device code needs symbols that are not defined{}", list(":", .0))]
    UndefinedOnDevice(Vec<String>),
    /// A kernel could not be launched, or did not finish.
    #[error("cannot run the kernel: {0}")]
    Launch(String),
    /// Threads of a kernel use memory in conflicting ways, with no barrier between.
    #[error("the kernel has data races{}", list(":", .0))]
    Races(Vec<String>),
    /// The CUDA driver is not installed.
    #[error("cannot load the CUDA driver, libcuda.so: install NVIDIA's driver, or use --device cpu")]
    NoDriver,
    /// A call of the CUDA driver failed.
    #[error("the CUDA driver cannot {what}: {code}")]
    Driver { what: &'static str, code: String },
}

impl Error {
    pub(crate) fn refused(reason: Diagnostic) -> Self {
        Self::all_refused(vec![reason])
    }

    pub(crate) fn all_refused(reasons: Vec<Diagnostic>) -> Self {
        Self::Refused(
            reasons.into_iter().map(|reason| reason.finding_bodies("in one of the files that are loaded")).collect(),
        )
    }
}

fn list(introduction: &str, items: &[String]) -> String {
    const MAX_ITEMS: usize = 8;
    let mut text = if items.is_empty() { String::new() } else { introduction.to_owned() };
    text.extend(items.iter().take(MAX_ITEMS).map(|item| format!("\n  {item}")));
    if items.len() > MAX_ITEMS {
        text += &format!("\n  ... and {} more", items.len() - MAX_ITEMS);
    }
    text
}

/// The start of another program's message, which may quote a whole function or a line of binary data.
pub(crate) fn excerpt(message: &str, max_lines: usize) -> String {
    const MAX_COLUMNS: usize = 200;
    let printable = |c: char| if c.is_control() && c != '\t' { '?' } else { c };
    let mut lines = message.trim().lines().map(|line| line.chars().take(MAX_COLUMNS).map(printable).collect());
    let mut kept: Vec<String> = lines.by_ref().take(max_lines).collect();
    kept.extend(lines.next().map(|_| "...".to_owned()));
    kept.join("\n")
}
