//! The entry points that take a function from one array to another: implicit solves and sparse matrices.

use std::ptr::{from_mut, null, null_mut};
use std::slice::{from_raw_parts, from_raw_parts_mut};

type Data = *mut ();

/// `adjoin_sparse`.
#[repr(C)]
#[derive(Debug)]
pub(crate) struct Compressed {
    row_start: *const usize,
    column: *const usize,
    pub colours: usize,
    value: *const f64,
    state: Data,
    /// The rest is not the runtime's.
    pub rows: usize,
    pub columns: usize,
}

// SAFETY: it owns all that it points to, and changes that only through `&mut`.
unsafe impl Send for Compressed {}
// SAFETY: as above.
unsafe impl Sync for Compressed {}

unsafe extern "C-unwind" {
    fn __adjoin_implicit(
        solve: unsafe extern "C-unwind" fn(usize, *mut f64, Data),
        residual: unsafe extern "C-unwind" fn(usize, *const f64, Data, *mut f64),
        n: usize,
        u: *mut f64,
        data: Data,
    );
    #[link_name = symbol!("sparse_jacobian")]
    fn jacobian(
        f: unsafe extern "C-unwind" fn(*const f64, *mut f64, Data),
        n: usize,
        x: *const f64,
        m: usize,
        data: Data,
        matrix: *mut Compressed,
    );
    #[link_name = symbol!("sparse_hessian")]
    fn hessian(
        f: unsafe extern "C-unwind" fn(*const f64, Data) -> f64,
        n: usize,
        x: *const f64,
        data: Data,
        matrix: *mut Compressed,
    );
    fn adjoin_sparse_free(matrix: *mut Compressed);
}

pub(crate) fn implicit<S: Fn(&mut [f64]), R: Fn(&[f64], &mut [f64])>(mut functions: (S, R), u: &mut [f64]) {
    unsafe extern "C-unwind" fn solve<S: Fn(&mut [f64]), R>(n: usize, u: *mut f64, data: Data) {
        // SAFETY: `data` is the pair below, and `u` has `n` entries.
        unsafe { ((*data.cast::<(S, R)>()).0)(from_raw_parts_mut(u, n)) }
    }
    unsafe extern "C-unwind" fn residual<S, R: Fn(&[f64], &mut [f64])>(
        n: usize,
        u: *const f64,
        data: Data,
        r: *mut f64,
    ) {
        // SAFETY: the same, and `r` is another such array.
        unsafe { ((*data.cast::<(S, R)>()).1)(from_raw_parts(u, n), from_raw_parts_mut(r, n)) }
    }
    // SAFETY: both functions are for this pair.
    unsafe {
        __adjoin_implicit(solve::<S, R>, residual::<S, R>, u.len(), u.as_mut_ptr(), from_mut(&mut functions).cast())
    }
}

impl Compressed {
    pub(crate) fn fill_jacobian<F: Fn(&[f64], &mut [f64])>(&mut self, f: F, x: &[f64], outputs: usize) {
        unsafe extern "C-unwind" fn call<F: Fn(&[f64], &mut [f64])>(x: *const f64, y: *mut f64, data: Data) {
            // SAFETY: `data` is the tuple below, and the arrays have its lengths.
            unsafe {
                let (f, n, m) = &*data.cast::<(F, usize, usize)>();
                f(from_raw_parts(x, *n), from_raw_parts_mut(y, *m));
            }
        }
        // After a panic it is empty.
        (self.rows, self.columns) = (0, 0);
        // SAFETY: the function is for this tuple.
        unsafe { jacobian(call::<F>, x.len(), x.as_ptr(), outputs, from_mut(&mut (f, x.len(), outputs)).cast(), self) };
        (self.rows, self.columns) = (outputs, x.len());
    }

    pub(crate) fn fill_hessian<F: Fn(&[f64]) -> f64>(&mut self, f: F, x: &[f64]) {
        unsafe extern "C-unwind" fn call<F: Fn(&[f64]) -> f64>(x: *const f64, data: Data) -> f64 {
            // SAFETY: `data` is the pair below, and `x` has its length.
            unsafe {
                let (f, n) = &*data.cast::<(F, usize)>();
                f(from_raw_parts(x, *n))
            }
        }
        (self.rows, self.columns) = (0, 0);
        // SAFETY: the function is for this pair.
        unsafe { hessian(call::<F>, x.len(), x.as_ptr(), from_mut(&mut (f, x.len())).cast(), self) };
        (self.rows, self.columns) = (x.len(), x.len());
    }

    pub(crate) fn parts(&self) -> (&[usize], &[usize], &[f64]) {
        if self.rows == 0 {
            return (&[0], &[], &[]);
        }
        // SAFETY: the runtime has filled a matrix with that many rows.
        unsafe {
            let start = from_raw_parts(self.row_start, self.rows + 1);
            (start, from_raw_parts(self.column, start[self.rows]), from_raw_parts(self.value, start[self.rows]))
        }
    }
}

impl Default for Compressed {
    fn default() -> Self {
        Self { row_start: null(), column: null(), colours: 0, value: null(), state: null_mut(), rows: 0, columns: 0 }
    }
}

impl Drop for Compressed {
    fn drop(&mut self) {
        // SAFETY: it is zeros, or the runtime has filled it.
        unsafe { adjoin_sparse_free(self) }
    }
}
