//! What a program says about its own functions and globals: that they have rules, or no derivative.

pub mod inactive;
pub mod libraries;
pub mod outside;
pub mod registry;

pub use inactive::{declare_inactive, inactive_globals, is_inactive, is_solver, only_copies, without_mark};
pub use registry::{MOST_FREE_ARGUMENTS, Registered, is_custom_allocation, is_registration, sweeps_of};
