//! The two halves of a split derivative.

use std::ptr::{NonNull, from_mut, null, null_mut};

use super::{Address, adjoin_const, adjoin_dup, call_with_output};
use crate::{Differentiable, Float};

unsafe extern "C-unwind" {
    static adjoin_nofree: i32;

    #[link_name = symbol!("augmentfwd")]
    fn augmentfwd(function: Address, ...) -> *mut ();
    #[link_name = symbol!("reverse")]
    fn reverse(function: Address, ...);
    fn __adjoin_free_tape(tape: *mut ());
}

/// A tape, and the shadows whose addresses it may hold. They are kept by pointer, so that it can be moved.
pub(crate) struct Tape<X: Differentiable + ?Sized, Y> {
    handle: *mut (),
    gradient: NonNull<X::Gradient>,
    /// The shadow of the reference to the input.
    reference: NonNull<*mut X>,
    seed: NonNull<[Y]>,
    reverse: unsafe fn(&Self),
}

fn leak<T: ?Sized>(owned: Box<T>) -> NonNull<T> {
    Box::leak(owned).into()
}

impl<X: Differentiable + ?Sized, Y: Float> Tape<X, Y> {
    /// Runs `f(x, y)`.
    pub(crate) fn record<F: FnMut(&X, &mut [Y])>(f: &mut F, x: &X, y: &mut [Y]) -> Self {
        let mut gradient = leak(Box::new(x.zeros()));
        // SAFETY: it was just allocated.
        let shadow: &mut X = std::borrow::BorrowMut::borrow_mut(unsafe { gradient.as_mut() });
        assert!(x.has_shape_of(shadow), "`Differentiable::duplicate` keeps the shape");
        let (reference, seed) = (leak(Box::new(from_mut(shadow))), leak(vec![Y::default(); y.len()].into()));
        let mut tape = Self { handle: null_mut(), gradient, reference, seed, reverse: Self::reverse_of::<F> };
        // SAFETY: the arguments are those of the function, and the shadows have the shapes of their data.
        tape.handle = unsafe {
            augmentfwd(
                call_with_output::<X, Y, F> as Address,
                &raw const adjoin_const,
                from_mut(f),
                &raw const adjoin_dup,
                &raw const x,
                reference.as_ptr(),
                &raw const adjoin_dup,
                y.as_mut_ptr(),
                seed.as_ptr().cast::<Y>(),
                y.len(),
            )
        };
        tape
    }

    /// # Safety
    ///
    /// The tape must have been recorded for an `F`.
    unsafe fn reverse_of<F: FnMut(&X, &mut [Y])>(&self) {
        // SAFETY: the shadows are those of the forward half, which is all that a reverse half looks at.
        unsafe {
            reverse(
                call_with_output::<X, Y, F> as Address,
                &raw const adjoin_nofree,
                &raw const adjoin_const,
                null::<()>(),
                &raw const adjoin_dup,
                null::<()>(),
                self.reference.as_ptr(),
                &raw const adjoin_dup,
                null::<()>(),
                self.seed.as_ptr().cast::<Y>(),
                self.seed.len(),
                self.handle,
            );
        }
    }

    pub(crate) fn outputs(&self) -> usize {
        self.seed.len()
    }

    /// The gradient of the output's dot product with `seed`, which must be as long.
    pub(crate) fn pull(&mut self, seed: &[Y]) -> X::Gradient {
        // SAFETY: the shadows are this tape's own, and `reverse` was chosen with it.
        unsafe {
            self.seed.as_mut().copy_from_slice(seed);
            (self.reverse)(self);
            let shadow = &mut *self.reference.read();
            let gradient = shadow.duplicate();
            shadow.update_floats(&mut |_| 0.0);
            gradient
        }
    }
}

impl<X: Differentiable + ?Sized, Y> Drop for Tape<X, Y> {
    fn drop(&mut self) {
        // SAFETY: `record` made all of these, and nothing uses them afterwards.
        unsafe {
            __adjoin_free_tape(self.handle);
            drop(Box::from_raw(self.gradient.as_ptr()));
            drop(Box::from_raw(self.reference.as_ptr()));
            drop(Box::from_raw(self.seed.as_ptr()));
        }
    }
}
