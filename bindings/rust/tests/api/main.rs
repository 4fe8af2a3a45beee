//! The crate's functions, as one program, since each link through the plugin takes seconds.

#![allow(clippy::disallowed_methods, reason = "the functions under test are written as users write theirs")]

mod derive;
mod forward;
mod gradients;
#[cfg(all(feature = "nalgebra", feature = "ndarray"))]
mod libraries;
mod rules;
