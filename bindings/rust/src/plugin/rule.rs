//! The callbacks through which the plugin's runtime reaches a [`Rule`].

use std::ptr::{self, from_ref};
use std::slice::{from_raw_parts, from_raw_parts_mut};

use super::Address;
use crate::{Float, Rule};

type Sweep<T> = unsafe extern "C" fn(Address, *const T, *mut T, usize, *const T, *mut T, usize);

/// As in the runtime's `callbacks.c`. Lengths are in bytes.
#[repr(C)]
struct Callbacks<T> {
    call: unsafe extern "C" fn(Address, *const T, usize, *mut T, usize),
    tangent: Sweep<T>,
    adjoint: Sweep<T>,
}

unsafe extern "C" {
    fn __adjoin_apply_rule_f32(rule: Address, state: Address, size: usize, x: Address, n: usize, y: *mut (), m: usize);
    fn __adjoin_apply_rule_f64(rule: Address, state: Address, size: usize, x: Address, n: usize, y: *mut (), m: usize);
}

unsafe extern "C" fn call<T: Float, R: Rule<T>>(state: Address, x: *const T, n: usize, y: *mut T, m: usize) {
    let (n, m) = (n / size_of::<T>(), m / size_of::<T>());
    // SAFETY: these are the arguments of `apply_rule`.
    let (rule, x, y) = unsafe { (state.cast::<R>().read_unaligned(), from_raw_parts(x, n), from_raw_parts_mut(y, m)) };
    y.fill(T::default());
    rule.call(x, y);
}

unsafe extern "C" fn sweep<T: Float, R: Rule<T>, const IS_REVERSE: bool>(
    state: Address,
    x: *const T,
    dx: *mut T,
    n: usize,
    y: *const T,
    dy: *mut T,
    m: usize,
) {
    let (n, m) = (n / size_of::<T>(), m / size_of::<T>());
    if n == 0 || m == 0 {
        return;
    }
    // SAFETY: these are the arguments of `apply_rule` or copies of them, and their shadows, which are as long.
    unsafe {
        let (rule, x, y) = (state.cast::<R>().read_unaligned(), from_raw_parts(x, n), from_raw_parts(y, m));
        if IS_REVERSE {
            rule.vjp(x, y, from_raw_parts(dy, m), from_raw_parts_mut(dx, n));
        } else {
            rule.jvp(x, y, from_raw_parts(dx, n), from_raw_parts_mut(dy, m));
        }
    }
}

pub(crate) fn apply_rule<T: Float, R: Rule<T>>(rule: R, x: &[T], y: &mut [T]) {
    let callbacks =
        &const { Callbacks { call: call::<T, R>, tangent: sweep::<T, R, false>, adjoint: sweep::<T, R, true> } };
    // The address of a value of no size may be that of active data.
    let state = if size_of::<R>() == 0 { ptr::dangling() } else { from_ref(&rule).cast() };
    let apply = if size_of::<T>() == size_of::<f32>() { __adjoin_apply_rule_f32 } else { __adjoin_apply_rule_f64 };
    let (n, m) = (size_of_val(x), size_of_val(y));
    // SAFETY: the callbacks are for these types, and each length is that of its memory.
    unsafe { apply(from_ref(callbacks).cast(), state, size_of::<R>(), x.as_ptr().cast(), n, y.as_mut_ptr().cast(), m) }
}
