//! Finds libdevice, ptxas and CUDA's headers, in a toolkit or in NVIDIA's pip packages.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::error::{Error, Result};

const USUAL_TOOLKITS: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];
/// Under a folder of Python packages, for CUDA 12 and 13.
const PIP_FOLDERS: [&str; 5] =
    ["nvidia/cuda_nvcc", "nvidia/cuda_runtime", "nvidia/cuda_cccl", "nvidia/curand", "nvidia/cu13"];

/// Python takes longer to start than a small kernel does to compile.
static PIP_PACKAGES: LazyLock<Vec<PathBuf>> = LazyLock::new(pip_packages);

pub(crate) fn libdevice() -> Result<PathBuf> {
    find("libdevice", "ADJOIN_LIBDEVICE", "nvvm/libdevice/libdevice.10.bc")
}

pub(crate) fn ptxas() -> Result<PathBuf> {
    find("ptxas", "ADJOIN_PTXAS", "bin/ptxas")
}

/// The folders of one installation that has the runtime's headers and the compiler's.
pub(crate) fn header_folders() -> Option<Vec<PathBuf>> {
    let complete = |roots: Vec<PathBuf>| {
        let folders = roots.iter().flat_map(|root| [root.join("include"), root.join("include/cccl")]);
        let folders: Vec<_> = folders.filter(|folder| folder.is_dir()).collect();
        let has = |header: &&str| folders.iter().any(|folder| folder.join(header).is_file());
        ["cuda_runtime.h", "crt/host_config.h"].iter().all(has).then_some(folders)
    };
    toolkits().into_iter().find_map(|root| complete(vec![root])).or_else(|| complete(PIP_PACKAGES.clone()))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn find(what: &'static str, name: &'static str, within: &str) -> Result<PathBuf> {
    let found = match variable(name) {
        Some(given) => Some(given).filter(|path| path.is_file()),
        None => {
            let search = |roots: Vec<PathBuf>| roots.iter().map(|root| root.join(within)).find(|path| path.is_file());
            search(toolkits()).or_else(|| search(PIP_PACKAGES.clone()))
        }
    };
    found.ok_or(Error::MissingToolkit { what, variable: name })
}

fn toolkits() -> Vec<PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(variable);
    let path = env::var_os("PATH").unwrap_or_default();
    let root_of = |folder: PathBuf| Some(folder.join("ptxas").canonicalize().ok()?.parent()?.parent()?.to_owned());
    named.chain(env::split_paths(&path).filter_map(root_of)).chain(USUAL_TOOLKITS.map(PathBuf::from)).collect()
}

fn pip_packages() -> Vec<PathBuf> {
    let script = "import sys; print(*sys.path, sep='\\n')";
    let output = Command::new("python3").args(["-c", script]).stdin(Stdio::null()).output();
    let folders = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    let absolute = folders.lines().map(Path::new).filter(|folder| folder.is_absolute());
    absolute.flat_map(|folder| PIP_FOLDERS.map(|package| folder.join(package))).collect()
}
