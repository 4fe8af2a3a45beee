//! The routines, datatypes and operations of Open MPI that have derivatives.

mod routines;

pub use routines::{SHARED_WINDOWS, is_one_sided, reaches_only_its_arguments};

use crate::ir::Value;

/// A routine that `runtime/models/mpi.c` has a body for.
pub struct Routine {
    pub name: &'static str,
    /// The positions of its datatypes, and of its operation.
    pub datatypes: &'static [u32],
    pub operation: Option<u32>,
}

const fn routine(name: &'static str, datatypes: &'static [u32], operation: Option<u32>) -> Routine {
    Routine { name, datatypes, operation }
}

const ROUTINES: &[Routine] = &[
    routine("MPI_Send", &[2], None),
    routine("MPI_Recv", &[2], None),
    routine("MPI_Sendrecv", &[2, 7], None),
    routine("MPI_Isend", &[2], None),
    routine("MPI_Irecv", &[2], None),
    routine("MPI_Wait", &[], None),
    routine("MPI_Waitall", &[], None),
    routine("MPI_Barrier", &[], None),
    routine("MPI_Bcast", &[2], None),
    routine("MPI_Reduce", &[3], Some(4)),
    routine("MPI_Allreduce", &[3], Some(4)),
    routine("MPI_Gather", &[2, 5], None),
    routine("MPI_Scatter", &[2, 5], None),
    routine("MPI_Allgather", &[2, 5], None),
    routine("MPI_Alltoall", &[2, 5], None),
    routine("MPI_Comm_free", &[], None),
    routine("MPI_Comm_rank", &[], None),
    routine("MPI_Comm_size", &[], None),
    routine("MPI_Get_count", &[], None),
];

pub const POINT_TO_POINT: &[&str] = &[
    "MPI_Send",
    "MPI_Recv",
    "MPI_Sendrecv",
    "MPI_Isend",
    "MPI_Irecv",
    "MPI_Ssend",
    "MPI_Bsend",
    "MPI_Rsend",
    "MPI_Issend",
    "MPI_Ibsend",
    "MPI_Irsend",
    "MPI_Sendrecv_replace",
    "MPI_Start",
    "MPI_Startall",
    "MPI_Probe",
    "MPI_Iprobe",
    "MPI_Mprobe",
    "MPI_Improbe",
];

/// Routines that take requests, and so need MPI's own.
pub const POLLING: &[&str] = &[
    "MPI_Test",
    "MPI_Testall",
    "MPI_Testany",
    "MPI_Testsome",
    "MPI_Waitany",
    "MPI_Waitsome",
    "MPI_Cancel",
    "MPI_Request_free",
    "MPI_Request_get_status",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Of this many bytes each.
    Floats(u64),
    Integers,
    /// Programs send anything as these.
    Bytes,
}

#[derive(Clone, Copy)]
pub struct Datatype {
    pub extent: u64,
    pub contents: Contents,
}

/// The name of a predefined handle, such as `double` for `MPI_DOUBLE`.
fn predefined(handle: Value) -> Option<String> {
    handle.is_global_variable().then(|| handle.name().strip_prefix("ompi_mpi_").map(str::to_owned)).flatten()
}

impl Datatype {
    pub fn of(handle: Value) -> Option<Self> {
        use Contents::{Bytes, Floats, Integers};
        let (extent, contents) = match predefined(handle)?.as_str() {
            "float" | "real" | "real4" => (4, Floats(4)),
            "double" | "dblprec" | "real8" => (8, Floats(8)),
            "c_float_complex" | "cxx_cplex" | "cplex" => (8, Floats(4)),
            "c_double_complex" | "cxx_dblcplex" | "dblcplex" => (16, Floats(8)),
            "byte" | "packed" | "char" | "signed_char" | "unsigned_char" | "int8_t" | "uint8_t" => (1, Bytes),
            "c_bool" | "cxx_bool" => (1, Integers),
            "short" | "unsigned_short" | "int16_t" | "uint16_t" => (2, Integers),
            "int" | "unsigned" | "int32_t" | "uint32_t" => (4, Integers),
            "long" | "unsigned_long" | "long_long_int" | "unsigned_long_long" | "int64_t" | "uint64_t" | "aint" => {
                (8, Integers)
            }
            _ => return None,
        };
        Some(Self { extent, contents })
    }

    /// The bytes of one of its floats, or zero.
    pub fn width(self) -> u64 {
        if let Contents::Floats(width) = self.contents { width } else { 0 }
    }
}

pub fn is_unset(datatype: Value) -> bool {
    datatype.is_zero() || predefined(datatype).is_some_and(|name| name == "datatype_null")
}

pub fn has_derivative(operation: Value) -> bool {
    predefined(operation).is_some_and(|name| ["op_sum", "op_min", "op_max"].contains(&name.as_str()))
}

impl Routine {
    pub fn named(name: &str) -> Option<&'static Self> {
        ROUTINES.iter().find(|routine| routine.name == name)
    }
}
