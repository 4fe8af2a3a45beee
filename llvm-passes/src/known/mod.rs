//! What the engine knows without analysing anything: derivative rules, the effects of library functions, and what the
//! program declares and requests.

pub mod declared;
pub mod library;
pub mod marks;
pub mod math;
pub mod mpi;
pub mod openmp;
pub mod requests;
pub mod supplied;
