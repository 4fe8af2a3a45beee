//! Compiles C, C++, CUDA and Fortran to bitcode.

use crate::dependencies;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use adjoin_passes::LLVM_MAJOR;

use crate::error::{Error, Result};
use crate::gpu::{Gpu, toolkit};
use crate::header::HEADERS;
use crate::toolchain::{CLANG, FLANG};

/// Warnings would crowd out a compiler's errors.
const COMMON_FLAGS: &[&str] = &["-c", "-emit-llvm", "-O2", "-fPIC", "-w"];
/// IR with type-based alias information, but as yet with no function inlined or specialised away.
/// The macros stand for the attributes that the plugin teaches clang.
const CLANG_FLAGS: &[&str] = &[
    "-Xclang",
    "-disable-llvm-passes",
    "-fno-discard-value-names",
    if LLVM_MAJOR >= 21 { "-gno-key-instructions" } else { "-w" },
    "-imacros",
    "adjoin_attributes.h",
];
/// flang cannot leave its passes out, and needs `-O2` to expand intrinsics such as `sum` in line. Only full debug
/// information has the names and the shapes of its parameters.
const FLANG_FLAGS: &[&str] = &["-g", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];
/// No toolkit is needed. libdevice is linked after differentiation. Line tables give refusals their source lines.
const CUDA_FLAGS: &[&str] = &["-gline-tables-only", "--cuda-device-only", "-nocudainc", "-nocudalib"];
/// Headers whose device part `adjoin_cuda.h` stands in for.
const CUDA_HEADERS: [&str; 4] = ["cuda.h", "cuda_runtime.h", "math.h", "cmath"];

/// With NVIDIA's headers, clang is set up as for a toolkit that it has found itself.
const TOOLKIT_FLAGS: &[&str] =
    &["-Xclang", "-target-sdk-version=12.0", "-include", "__clang_cuda_runtime_wrapper.h", "-include", "adjoin_cuda.h"];
/// Clang includes it, and needs nothing from it. It comes in a large package of its own.
const CURAND_HEADER: &str = "curand_mtgp32_kernel.h";
const HEADER_PACKAGES: &str = "nvidia-cuda-nvcc-cu12 nvidia-cuda-runtime-cu12 nvidia-cuda-cccl-cu12";

/// A language that adjoin compiles by itself, with clang or flang.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// C.
    C,
    /// C++.
    Cpp,
    /// CUDA C++, of which only the device code is compiled.
    Cuda,
    /// Fortran, whose arguments are pointers unless they are declared `value`.
    Fortran,
}

impl Language {
    /// The language that a file's extension names, if any.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?;
        match extension.to_ascii_lowercase().as_str() {
            "c" if extension == "c" => Some(Self::C),
            "c" | "cc" | "cpp" | "cxx" | "c++" => Some(Self::Cpp),
            "cu" => Some(Self::Cuda),
            "f" | "for" | "f77" | "f90" | "f95" | "f03" | "f08" => Some(Self::Fortran),
            _ => None,
        }
    }

    fn extension(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::Cuda => "cu",
            Self::Fortran => "f90",
        }
    }
}

pub(crate) fn compile_text(text: &str, language: Language) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir().map_err(Error::Scratch)?;
    let path = scratch.path().join("source").with_extension(language.extension());
    fs::write(&path, text).map_err(Error::Scratch)?;
    Ok(compile_file(&path, language, &[], scratch.path())?.0)
}

/// Gives the bitcode, and the files that the compiler read. Fortran's modules stay in `scratch`, for the next file.
pub(crate) fn compile_file(
    path: &Path,
    language: Language,
    user_flags: &[OsString],
    scratch: &Path,
) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let bitcode = scratch.join("module.bc");
    let rule = dependencies::users_rule(user_flags).unwrap_or(scratch.join("module.d"));
    let command_line = |flags: &[&str], folder_flag: &str| {
        let mut arguments: Vec<OsString> = COMMON_FLAGS.iter().chain(flags).map(OsString::from).collect();
        if language != Language::Fortran {
            arguments.extend(["-MD".into(), "-MF".into(), rule.clone().into()]);
        }
        arguments.extend_from_slice(user_flags);
        arguments.extend([folder_flag.into(), scratch.into(), "-o".into(), bitcode.clone().into()]);
        // A name that starts with a dash would be read as an option.
        let is_dashed = path.as_os_str().as_encoded_bytes().starts_with(b"-");
        arguments.push(if is_dashed { Path::new(".").join(path).into() } else { path.into() });
        arguments
    };

    for (name, text) in HEADERS {
        fs::write(scratch.join(name), text).map_err(Error::Scratch)?;
    }
    if language == Language::Fortran {
        // Keeps .mod files out of the current folder, and is searched for included files too.
        FLANG.run(command_line(FLANG_FLAGS, "-module-dir"))?;
    } else if language == Language::Cuda {
        compile_cuda(scratch, command_line(&[CLANG_FLAGS, CUDA_FLAGS].concat(), "-I"))?;
    } else {
        // Full debug information has the types of the parameters.
        let arguments = command_line(&[CLANG_FLAGS, &["-g"]].concat(), "-I");
        // Static and inline functions that nothing calls must be there to be named. A header can hold
        // one that does not compile, though, and then the file has to do without them.
        let keep_unused = OsString::from("-femit-all-decls");
        CLANG.run(arguments.iter().chain([&keep_unused])).or_else(|_| CLANG.run(&arguments))?;
    }
    let read = match language {
        Language::Fortran => dependencies::of_fortran(path, user_flags),
        _ => dependencies::from_make_rule(&fs::read(rule).map_err(Error::Scratch)?),
    };
    Ok((fs::read(bitcode).map_err(Error::Scratch)?, read))
}

/// `folder` is on the include path.
fn compile_cuda(folder: &Path, mut arguments: Vec<OsString>) -> Result<Vec<u8>> {
    for name in CUDA_HEADERS {
        fs::write(folder.join(name), "#include <adjoin_cuda.h>\n").map_err(Error::Scratch)?;
    }
    if !arguments.iter().any(|flag| flag.as_encoded_bytes().starts_with(b"--cuda-gpu-arch")) {
        arguments.extend(Gpu::default().clang_flags().map(OsString::from));
    }
    // nvcc includes CUDA's names unasked. A file that declares them itself would clash with a second set.
    let outcome = match CLANG.run(&arguments) {
        Err(Error::ToolFailed { output, .. }) if output.contains("unknown type name '__") => {
            CLANG.run(arguments.iter().chain(&["-include".into(), "adjoin_cuda.h".into()]))
        }
        outcome => outcome,
    };
    let Err(Error::ToolFailed { program, output }) = outcome else { return outcome };
    let Some(headers) = toolkit::header_folders() else {
        let advice = format!("note: for all of CUDA's names, install a toolkit or run `pip install {HEADER_PACKAGES}`");
        return Err(Error::ToolFailed { program, output: format!("{output}\n{advice}") });
    };
    for name in CUDA_HEADERS {
        fs::remove_file(folder.join(name)).map_err(Error::Scratch)?;
    }
    let last = tempfile::tempdir().map_err(Error::Scratch)?;
    fs::write(last.path().join(CURAND_HEADER), "").map_err(Error::Scratch)?;
    let resources = PathBuf::from(String::from_utf8_lossy(&CLANG.run(["-print-resource-dir"])?).trim_end());
    for folder in [resources.join("include/cuda_wrappers")].into_iter().chain(headers).chain([last.path().into()]) {
        arguments.extend(["-isystem".into(), folder.into()]);
    }
    // CUDA's names come before anything that the user's flags include.
    CLANG.run(TOOLKIT_FLAGS.iter().map(OsString::from).chain(arguments))
}
