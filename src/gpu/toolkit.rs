//! Finds libdevice and ptxas, in a CUDA toolkit or in NVIDIA's pip package.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::error::{Error, Result};

const USUAL_TOOLKITS: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];
/// Under a folder of Python packages, for CUDA 12 and 13.
const PIP_FOLDERS: [&str; 2] = ["nvidia/cuda_nvcc", "nvidia/cu13"];

pub(crate) fn libdevice() -> Result<PathBuf> {
    find("libdevice", "ADJOIN_LIBDEVICE", "nvvm/libdevice/libdevice.10.bc")
}

pub(crate) fn ptxas() -> Result<PathBuf> {
    find("ptxas", "ADJOIN_PTXAS", "bin/ptxas")
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn find(what: &'static str, name: &'static str, within: &str) -> Result<PathBuf> {
    let found = match variable(name) {
        Some(given) => Some(given).filter(|path| path.is_file()),
        None => {
            let search = |roots: Vec<PathBuf>| roots.iter().map(|root| root.join(within)).find(|path| path.is_file());
            search(toolkits()).or_else(|| search(pip_packages()))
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
