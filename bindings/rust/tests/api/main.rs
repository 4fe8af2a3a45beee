//! The crate's functions, as one program, since each link through the plugin takes seconds.

mod derive;
mod forward;
mod gradients;
#[cfg(all(feature = "nalgebra", feature = "ndarray"))]
mod libraries;
mod rules;
