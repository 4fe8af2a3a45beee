//! The machines that adjoin has a runtime for.

use super::Module;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    X86_64,
    AArch64,
    Wasm32,
}

impl Target {
    const HOST: Self = if cfg!(target_arch = "aarch64") { Self::AArch64 } else { Self::X86_64 };

    /// Device code follows the conventions of its host, and so does IR that names no target.
    pub fn of(module: Module) -> Option<Self> {
        let triple = module.triple();
        match triple.split('-').next()? {
            "" | "nvptx64" => Some(Self::HOST),
            "x86_64" if triple.contains("linux") && !triple.ends_with("x32") => Some(Self::X86_64),
            "aarch64" if triple.contains("linux") => Some(Self::AArch64),
            "wasm32" => Some(Self::Wasm32),
            _ => None,
        }
    }
}

impl Module {
    /// A request for any other is refused before this is asked.
    pub fn target(self) -> Target {
        Target::of(self).unwrap_or(Target::HOST)
    }

    pub fn pointer_bytes(self) -> u64 {
        self.size(self.pointer())
    }
}
