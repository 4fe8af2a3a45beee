//! ndarray's owned arrays as inputs.

use std::mem::ManuallyDrop;
use std::ptr;

use ndarray::{Array, Dimension};

use crate::{Differentiable, Float};

// SAFETY: the shape and the strides fix the place of each entry. An array that was sliced in place keeps its whole
// buffer, and `clone` reads all of that, so the buffers are compared too.
unsafe impl<T: Float, D: Dimension + Copy> Differentiable for Array<T, D> {
    type Gradient = Self;

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.shape() == other.shape() && self.strides() == other.strides() && buffer(self) == buffer(other)
    }

    fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
        for entry in self {
            entry.for_each_float(visit);
        }
    }

    fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
        for entry in self {
            entry.update_floats(update);
        }
    }
}

/// The length of an array's buffer and the place of its first entry, which ndarray tells only an owner.
fn buffer<T, D: Dimension + Copy>(array: &Array<T, D>) -> (usize, Option<usize>) {
    // SAFETY: the second owner writes nothing and frees nothing: its dimensions are `Copy`, and its buffer is kept.
    let (entries, first) = unsafe { ptr::read(array) }.into_raw_vec_and_offset();
    (ManuallyDrop::new(entries).len(), first)
}
