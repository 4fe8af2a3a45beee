//! Where and how a kernel runs.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result};

const MOST_THREADS: u64 = 1024;
const LARGEST_BLOCK: [u32; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

/// Each architecture, and the version of PTX that is written for it.
const ARCHITECTURES: [(u32, u32); 12] = [
    (70, 80),
    (75, 80),
    (80, 80),
    (86, 80),
    (87, 80),
    (89, 80),
    (90, 80),
    (100, 86),
    (103, 88),
    (110, 90),
    (120, 87),
    (121, 88),
];

/// An NVIDIA architecture, parsed from a name such as `sm_90`. Later GPUs run its PTX too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    number: u32,
    ptx_version: u32,
}

/// What runs a kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// This thread, with one fibre for each thread of a block.
    #[default]
    Cpu,
    /// The first GPU of the CUDA driver, which is loaded when it is asked for.
    Cuda,
}

/// The shape of a kernel's launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// Blocks in x, y and z.
    pub grid: [u32; 3],
    /// Threads of a block in x, y and z.
    pub block: [u32; 3],
    /// What runs it.
    pub device: Device,
    /// On the CPU, runs blocks and threads in a random order that this seeds.
    pub shuffle: Option<u64>,
    /// On the CPU, fails with [`Error::Races`] if two threads' accesses conflict.
    pub detect_races: bool,
}

impl Gpu {
    /// The newest architecture that a GPU of this compute capability, such as 89, runs.
    pub(crate) fn for_capability(capability: u32) -> Option<Self> {
        let &(number, ptx_version) = ARCHITECTURES.iter().rfind(|known| known.0 <= capability)?;
        Some(Self { number, ptx_version })
    }

    /// The same, with a version of PTX that allows over 4 KiB of parameters.
    pub(crate) fn with_large_parameters(self) -> Self {
        Self { ptx_version: self.ptx_version.max(81), ..self }
    }

    pub(crate) fn ptx_feature(self) -> String {
        format!("+ptx{}", self.ptx_version)
    }

    /// What makes clang compile CUDA source for this architecture.
    pub fn clang_flags(self) -> [String; 2] {
        [format!("--cuda-gpu-arch={self}"), format!("--cuda-feature={}", self.ptx_feature())]
    }
}

impl Default for Gpu {
    /// `sm_80`.
    fn default() -> Self {
        Self { number: 80, ptx_version: 80 }
    }
}

impl FromStr for Gpu {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let all = || ARCHITECTURES.iter().map(|&(number, ptx_version)| Self { number, ptx_version });
        let names = || all().map(|gpu| gpu.to_string()).collect::<Vec<_>>().join(", ");
        all().find(|gpu| gpu.to_string() == name).ok_or_else(|| format!("expected one of {}", names()))
    }
}

impl fmt::Display for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "sm_{}", self.number)
    }
}

impl Launch {
    /// A one-dimensional launch on the CPU.
    pub fn new(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], device: Device::Cpu, shuffle: None, detect_races: false }
    }

    /// Holds a launch on the CPU to CUDA's limits too, so that what works here works there.
    pub(crate) fn validate(&self) -> Result<()> {
        let fits = |sizes: [u32; 3], most: [u32; 3]| (0..3).all(|axis| (1..=most[axis]).contains(&sizes[axis]));
        let problem = if !fits(self.grid, LARGEST_GRID) {
            "a grid has at least one block along each axis, and at most 65535 along y and z"
        } else if !fits(self.block, LARGEST_BLOCK) || volume(self.block) > MOST_THREADS {
            "a block has from 1 to 1024 threads, and at most 64 along z"
        } else if self.device == Device::Cuda && (self.shuffle.is_some() || self.detect_races) {
            "only the CPU can shuffle threads or detect races"
        } else {
            return Ok(());
        };
        Err(Error::Launch(problem.to_owned()))
    }
}

pub(super) fn volume(sizes: [u32; 3]) -> u64 {
    sizes.into_iter().map(u64::from).product()
}

/// The place of the block or thread with this number, where x changes fastest.
pub(super) fn coordinates(number: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [number % x, number / x % y, number / (x * y)].map(|coordinate| coordinate as u32)
}
