//! The call that the plugin replaces with a forward-mode derivative.

use std::ptr::from_mut;

use super::{Address, adjoin_const, adjoin_dup, call_with_output};
use crate::{Differentiable, Float};

unsafe extern "C-unwind" {
    #[link_name = symbol!("fwddiff")]
    fn fwddiff(function: Address, ...);
}

/// Runs `f(x, y)`, and makes `dy` the tangent of `y`.
///
/// # Safety
///
/// `dx` must have the shape of `x`, and `dy` the length of `y`. If `dx` is `x` itself, it counts as zero.
pub(crate) unsafe fn tangents<X, Y, F>(f: &mut F, x: &X, dx: &X, y: &mut [Y], dy: &mut [Y])
where
    X: Differentiable + ?Sized,
    Y: Float,
    F: FnMut(&X, &mut [Y]),
{
    // SAFETY: the arguments are those of the function, and the caller vouches for the shadows. Nothing changes
    // `x`, so nothing writes to `dx`.
    unsafe {
        fwddiff(
            call_with_output::<X, Y, F> as Address,
            &raw const adjoin_const,
            from_mut(f),
            &raw const adjoin_dup,
            &raw const x,
            &raw const dx,
            &raw const adjoin_dup,
            y.as_mut_ptr(),
            dy.as_mut_ptr(),
            y.len(),
        );
    }
}
