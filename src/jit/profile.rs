//! What a gradient measured about its own tape.

use std::mem;
use std::time::Duration;

use super::Compiled;

pub(super) const PROFILE: &str = "__adjoin_profile";

/// Mirrors `Profile` in the runtime.
#[repr(C)]
struct Raw {
    sample_count: u64,
    nanoseconds: [u64; 512],
    bytes: [u64; 512],
    loop_bytes: [u64; 4096],
}

/// Measurements of one call of a gradient.
#[derive(Clone, Debug)]
pub struct Profile {
    /// The bytes that the tape and its snapshots held, at times since the call began.
    pub samples: Vec<(Duration, u64)>,
    /// For each entry of [`Report::loops`](crate::Report::loops), the bytes that it taped in all.
    pub loop_bytes: Vec<u64>,
}

impl Compiled {
    /// The measurements of the last call, if the derivative was made with [`Options::profile`](crate::Options::profile).
    pub fn profile(&self) -> Option<Profile> {
        let address = self.runtime_function(PROFILE)?;
        // SAFETY: the runtime defines the function with this type, and its data lives as long as the session.
        let raw = unsafe { &*mem::transmute::<usize, extern "C" fn() -> *const Raw>(address)() };
        let samples = raw.nanoseconds.iter().zip(raw.bytes).take(raw.sample_count as usize);
        Some(Profile {
            samples: samples.map(|(&time, bytes)| (Duration::from_nanos(time), bytes)).collect(),
            loop_bytes: raw.loop_bytes.iter().copied().take(self.derivative.report.loops.len()).collect(),
        })
    }
}
