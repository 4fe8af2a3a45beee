//! nalgebra's owned matrices, vectors and points as inputs.

use nalgebra::allocator::Allocator;
use nalgebra::{DefaultAllocator, Dim, DimName, OMatrix, OPoint, Scalar};

use crate::{Differentiable, Float};

// SAFETY: an owned matrix is contiguous and by columns, so its shape fixes the place of each entry.
unsafe impl<T: Float + Scalar, R: Dim, C: Dim> Differentiable for OMatrix<T, R, C>
where
    DefaultAllocator: Allocator<R, C>,
{
    type Gradient = Self;

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.shape() == other.shape()
    }

    fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
        self.as_slice().for_each_float(visit);
    }

    fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
        self.as_mut_slice().update_floats(update);
    }
}

// SAFETY: a point is a vector of a fixed length.
unsafe impl<T: Float + Scalar, D: DimName> Differentiable for OPoint<T, D>
where
    DefaultAllocator: Allocator<D>,
{
    type Gradient = Self;

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn has_shape_of(&self, _: &Self) -> bool {
        true
    }

    fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
        self.coords.as_slice().for_each_float(visit);
    }

    fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
        self.coords.as_mut_slice().update_floats(update);
    }
}
