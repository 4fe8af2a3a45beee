//! The types that can be inputs.

use std::borrow::BorrowMut;
use std::marker::PhantomData;
use std::slice;

/// A value that owns floats, and whose gradient is a value of the same shape.
///
/// Derive it for a struct. Integers, `bool`, `char` and `String` may be among the fields, and a gradient holds
/// copies of them.
///
/// ```
/// use adjoin_grad::{Differentiable, grad};
///
/// #[derive(Differentiable)]
/// struct Line {
///     slope: f64,
///     power: i32,
/// }
///
/// let gradient = grad(|line: &Line| line.slope.powi(line.power), &Line { slope: 2.0, power: 3 });
/// assert_eq!(gradient.slope, 12.0);
/// ```
///
/// # Safety
///
/// Where a function reads a float of its input, the derivative adds to the gradient's, which it finds by the same
/// offsets and with no check of bounds. So `has_shape_of` may hold only if each such place exists, and a value
/// must share no floats with another, nor change through `&self`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be part of an input to differentiate",
    note = "derive `Differentiable` for it, or keep it out of the input and let the closure capture it"
)]
pub unsafe trait Differentiable {
    /// The type itself, or a `Vec` for a slice.
    type Gradient: BorrowMut<Self>;

    /// A deep copy, of the same shape.
    fn duplicate(&self) -> Self::Gradient;

    /// Whether the two keep their floats in the same places.
    fn has_shape_of(&self, other: &Self) -> bool;

    /// Visits each float, in an order that depends only on the shape.
    fn for_each_float(&self, visit: &mut impl FnMut(f64));

    /// Replaces each float, in that order.
    fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64);

    /// A gradient of this shape to accumulate into.
    fn zeros(&self) -> Self::Gradient {
        let mut zeros = self.duplicate();
        BorrowMut::<Self>::borrow_mut(&mut zeros).update_floats(&mut |_| 0.0);
        zeros
    }
}

macro_rules! floats {
    ($($float:ty),+) => {$(
        // SAFETY: a float has one shape.
        unsafe impl Differentiable for $float {
            type Gradient = Self;

            #[inline]
            fn duplicate(&self) -> Self {
                *self
            }

            #[inline]
            fn has_shape_of(&self, _: &Self) -> bool {
                true
            }

            fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
                visit(f64::from(*self));
            }

            fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
                *self = update(f64::from(*self)) as $float;
            }
        }
    )+};
}
floats!(f32, f64);

macro_rules! without_floats {
    ($($([$parameter:ident])? $plain:path),+) => {$(
        // SAFETY: no derivative is written to a value without floats.
        unsafe impl$(<$parameter>)? Differentiable for $plain {
            type Gradient = Self;

            #[inline]
            fn duplicate(&self) -> Self {
                self.clone()
            }

            #[inline]
            fn has_shape_of(&self, _: &Self) -> bool {
                true
            }

            fn for_each_float(&self, _: &mut impl FnMut(f64)) {}

            fn update_floats(&mut self, _: &mut impl FnMut(f64) -> f64) {}
        }
    )+};
}
type Unit = ();
without_floats!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, bool, char, Unit);
without_floats!([T] PhantomData<T>);

// SAFETY: there are no floats, and a copy of the bytes stays within the other string too.
unsafe impl Differentiable for String {
    type Gradient = Self;

    fn duplicate(&self) -> Self {
        self.clone()
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.len() == other.len()
    }

    fn for_each_float(&self, _: &mut impl FnMut(f64)) {}

    fn update_floats(&mut self, _: &mut impl FnMut(f64) -> f64) {}
}

// SAFETY: the lengths are compared, and the elements keep the promises.
unsafe impl<T: Differentiable<Gradient = T>> Differentiable for [T] {
    type Gradient = Vec<T>;

    fn duplicate(&self) -> Vec<T> {
        self.iter().map(T::duplicate).collect()
    }

    fn has_shape_of(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.has_shape_of(b))
    }

    fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
        for element in self {
            element.for_each_float(visit);
        }
    }

    fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
        for element in self {
            element.update_floats(update);
        }
    }
}

/// For a type that holds a slice, given how to copy it and how to reach the slice.
macro_rules! like_a_slice {
    ($([$($generics:tt)*] $holder:ty: $duplicate:expr, $slice:expr, $slice_mut:expr;)+) => {$(
        // SAFETY: all that a function can read is in the slice.
        unsafe impl<T: Differentiable<Gradient = T>, $($generics)*> Differentiable for $holder {
            type Gradient = Self;

            fn duplicate(&self) -> Self {
                $duplicate(self)
            }

            fn has_shape_of(&self, other: &Self) -> bool {
                <[T]>::has_shape_of($slice(self), $slice(other))
            }

            fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
                <[T]>::for_each_float($slice(self), visit);
            }

            fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
                <[T]>::update_floats($slice_mut(self), update);
            }
        }
    )+};
}
like_a_slice! {
    [] Vec<T>: <[T]>::duplicate, Self::as_slice, Self::as_mut_slice;
    [const N: usize] [T; N]: |x: &Self| x.each_ref().map(T::duplicate), Self::as_slice, Self::as_mut_slice;
    [] Option<T>: |x: &Self| x.as_ref().map(T::duplicate), Self::as_slice, Self::as_mut_slice;
    [] Box<T>: |x: &Self| Box::new(T::duplicate(x)), slice::from_ref::<T>, slice::from_mut::<T>;
}

macro_rules! tuples {
    ($(($($part:ident $index:tt),+))+) => {$(
        // SAFETY: each method covers every part, and the parts keep the promises.
        unsafe impl<$($part: Differentiable<Gradient = $part>),+> Differentiable for ($($part,)+) {
            type Gradient = Self;

            fn duplicate(&self) -> Self {
                ($(self.$index.duplicate(),)+)
            }

            fn has_shape_of(&self, other: &Self) -> bool {
                $(self.$index.has_shape_of(&other.$index))&&+
            }

            fn for_each_float(&self, visit: &mut impl FnMut(f64)) {
                $(self.$index.for_each_float(visit);)+
            }

            fn update_floats(&mut self, update: &mut impl FnMut(f64) -> f64) {
                $(self.$index.update_floats(update);)+
            }
        }
    )+};
}
tuples!((A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3));
