//! Rewrites of loops and branches that change no result, and make the reverse sweep faster.

pub mod apart;
pub mod boundaries;
pub mod complex_products;
pub mod cutoffs;
mod edges;
mod narrow;
pub mod recurrences;
pub mod recursion;
pub mod selects;
mod simple_loops;
mod unswitch;
