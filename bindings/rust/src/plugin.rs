//! The calls that the plugin replaces, and the functions that they hand to it.

use std::ptr::{from_mut, from_ref};
use std::{process, slice};

use crate::Differentiable;

type Address = *const ();

/// No library defines these. A symbol is all that a linker without the plugin prints, so it holds the fix.
macro_rules! symbol {
    ($name:literal) => {
        concat!("__adjoin_", $name, " (the adjoin plugin did not run: run `adjoin init` in this project)")
    };
}

mod fields;
mod forward;
mod rule;
mod split;
pub(crate) use fields::{Compressed, implicit};
pub(crate) use forward::tangents;
pub(crate) use rule::apply_rule;
pub(crate) use split::Tape;

unsafe extern "C-unwind" {
    static adjoin_const: i32;
    static adjoin_dup: i32;
    static adjoin_primal_return: i32;

    #[link_name = symbol!("autodiff")]
    fn autodiff(function: Address, ...);
    #[link_name = symbol!("autodiff_f32")]
    fn autodiff_f32(function: Address, ...) -> f32;
    #[link_name = symbol!("autodiff_f64")]
    fn autodiff_f64(function: Address, ...) -> f64;
    #[link_name = symbol!("call_inactive")]
    fn call_inactive(function: Address, closure: Address, result: *mut ());
    #[link_name = symbol!("ignore_derivatives")]
    pub(crate) safe fn ignore_derivatives(value: f64) -> f64;
}

/// `f32` or `f64`: what a differentiated function returns.
#[allow(private_bounds, reason = "seals the trait")]
pub trait Float: Differentiable<Gradient = Self> + Copy + Default + Into<f64> + Precision {}

pub(crate) trait Precision: Sized {
    const EPSILON: f64;
    /// What a finite difference can be trusted to, with a margin.
    const TOLERANCE: f64;
    const AUTODIFF: unsafe extern "C-unwind" fn(Address, ...) -> Self;
}

impl Float for f32 {}
impl Precision for f32 {
    const EPSILON: f64 = f32::EPSILON as f64;
    const TOLERANCE: f64 = 1e-2;
    const AUTODIFF: unsafe extern "C-unwind" fn(Address, ...) -> Self = autodiff_f32;
}

impl Float for f64 {}
impl Precision for f64 {
    const EPSILON: f64 = f64::EPSILON;
    const TOLERANCE: f64 = 1e-6;
    const AUTODIFF: unsafe extern "C-unwind" fn(Address, ...) -> Self = autodiff_f64;
}

/// Tells the plugin which bytes of `value` are floats, by code that reads them all and never runs. A function
/// that only copies its input would give no other sign.
fn reveal_layout<X: Differentiable + ?Sized>(value: &X) {
    // The plugin sees through `black_box`, but not through a volatile read or a branch.
    static NEVER: bool = false;
    // SAFETY: a static is valid to read.
    if unsafe { (&raw const NEVER).read_volatile() } {
        let mut sum = 0.0;
        value.for_each_float(&mut |float| sum += float);
        if sum > 0.0 {
            process::abort();
        }
    }
}

/// Returns `f(x)`, and adds its gradient to `dx`.
///
/// # Safety
///
/// `dx` must have the shape of `x`.
pub(crate) unsafe fn scalar<X, Y, F>(f: &mut F, x: &X, mut dx: &mut X) -> Y
where
    X: Differentiable + ?Sized,
    Y: Float,
    F: FnMut(&X) -> Y,
{
    // A reference to the reference is one pointer, even for a slice.
    extern "C-unwind" fn call<X: Differentiable + ?Sized, Y, F: FnMut(&X) -> Y>(f: &mut F, x: &&X) -> Y {
        reveal_layout(*x);
        f(x)
    }

    // SAFETY: the arguments are those of `call`, and the caller vouches for the shadow.
    unsafe {
        Y::AUTODIFF(
            call::<X, Y, F> as Address,
            &raw const adjoin_primal_return,
            &raw const adjoin_const,
            from_mut(f),
            &raw const adjoin_dup,
            &raw const x,
            &raw mut dx,
        )
    }
}

/// What the plugin differentiates for a function that writes a slice.
///
/// # Safety
///
/// `y` and `length` must be the parts of a mutable slice.
unsafe extern "C-unwind" fn call_with_output<X, Y, F>(f: &mut F, x: &&X, y: *mut Y, length: usize)
where
    X: Differentiable + ?Sized,
    Y: Float,
    F: FnMut(&X, &mut [Y]),
{
    // SAFETY: as the caller promises.
    let y = unsafe { slice::from_raw_parts_mut(y, length) };
    reveal_layout(*x);
    reveal_layout(y);
    f(x, y);
}

/// Runs `f(x, y)`, adds the product of `dy` and the Jacobian to `dx`, and consumes `dy`.
///
/// # Safety
///
/// `dx` must have the shape of `x`, and `dy` the length of `y`.
pub(crate) unsafe fn vector<X, Y, F>(f: &mut F, x: &X, mut dx: &mut X, y: &mut [Y], dy: &mut [Y])
where
    X: Differentiable + ?Sized,
    Y: Float,
    F: FnMut(&X, &mut [Y]),
{
    // SAFETY: the arguments are those of the function, and the caller vouches for the shadows.
    unsafe {
        autodiff(
            call_with_output::<X, Y, F> as Address,
            &raw const adjoin_const,
            from_mut(f),
            &raw const adjoin_dup,
            &raw const x,
            &raw mut dx,
            &raw const adjoin_dup,
            y.as_mut_ptr(),
            dy.as_mut_ptr(),
            y.len(),
        );
    }
}

/// Calls `f` once, without differentiating it.
pub(crate) fn opaque<R, F: Fn() -> R>(f: &F) -> R {
    unsafe extern "C-unwind" fn call<R, F: Fn() -> R>(f: &F, result: *mut R) {
        // SAFETY: this is `opaque`'s own `result`.
        unsafe { result.write(f()) };
    }

    let mut result = std::mem::MaybeUninit::<R>::uninit();
    // SAFETY: the arguments are those of `call`, which fills the result unless it unwinds.
    unsafe {
        call_inactive(call::<R, F> as Address, from_ref(f).cast(), result.as_mut_ptr().cast());
        result.assume_init()
    }
}
