//! A private copy of everything that a request reaches, simplified and in canonical form.
//!
//! Each function is first made into a *template*: copied, lowered, inlined into and optimised. Each
//! call site then gets its own *instance* of the template, so that the analyses tell callers apart.
//! Paths that can only abort, or unwind out of the request, are left calling the original code.

mod aggregates;
mod canonical;
mod cfg;
pub mod closures;
mod dispatch;
mod extraction;
mod extrema;
mod faer;
pub mod fortran;
mod half_words;
mod instances;
mod kokkos;
mod lower;
mod member_pointers;
mod memory_routines;
mod mpi;
mod neon;
mod once;
pub mod openmp;
mod print;
mod rayon;
mod reshape;
mod rust_threads;
mod scratch;
pub mod shortcuts;
mod signature;
mod signgam;
mod sve;
mod tables;
mod template;
pub mod threads;
pub mod timeline;
mod varargs;
mod variants;
mod wide_integers;
mod x86;

pub use cfg::{Cfg, LoopId, reached};
pub use instances::{Body, BodyId, Instances, Program, ROOT, stop_instead};
pub use lower::pin_equalities;
pub use lower::split_pair;
pub use reshape::apart::ContestedLoop;
pub use signature::passed_in_memory;
pub use template::{IS_FLOAT, ServeNested, Settings, WAS_FLOAT};
