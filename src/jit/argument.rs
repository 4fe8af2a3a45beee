//! Arguments of compiled code, and the checks that they pass on the way in.

use std::marker::PhantomData;
use std::{fmt, ptr, slice};

use adjoin_passes::{Element, Mode};

use crate::gpu::Buffer;
use crate::module::{Derivative, Role};
use crate::signature::Type;

/// A number that is passed or returned by value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// An integer of any width, or a boolean. An unsigned one above `i64::MAX` wraps around.
    Integer(i64),
    /// A `float` or a `double`.
    Float(f64),
}

impl Number {
    /// The nearest `f64`.
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub(super) fn from_slot(kind: &Type, slot: u64) -> Self {
        match kind {
            Type::Integer { .. } => Self::Integer(slot.cast_signed()),
            _ => Self::Float(f64::from_bits(slot)),
        }
    }

    /// The IR does not tell signed from unsigned, so the ranges of both are accepted.
    pub(crate) fn as_integer(self, bits: u32) -> Result<i64, String> {
        let integer = match self {
            Self::Integer(integer) => i128::from(integer),
            Self::Float(float) if float.is_finite() && float.abs() > 2_f64.powi(53) && bits > 53 => {
                return Err(format!("takes integers, but {self} is too large to be an exact one"));
            }
            Self::Float(float) if float.fract() == 0.0 => float as i128,
            Self::Float(_) => return Err(format!("takes integers, but got {self}")),
        };
        if !(-(1 << (bits - 1))..1 << bits).contains(&integer) {
            return Err(format!("takes integers of {bits} bits, but got {self}"));
        }
        Ok(integer as i64)
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            // This form turns to an exponent where the plain one would print hundreds of zeros.
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

mod private {
    /// Every bit pattern is a value of these types, so foreign code may write them.
    pub trait Plain: Copy {
        const ELEMENT: adjoin_passes::Element;
    }
}

/// A type that compiled code can take by value or in a slice: the floats and the integers up to 64 bits.
/// Those of the crate `half` go in slices only.
pub trait Scalar: private::Plain {}

macro_rules! scalars {
    ($($kind:ident as $wide:ty: $($scalar:ty),*;)*) => {$($(
        impl private::Plain for $scalar {
            const ELEMENT: Element = Element::$kind { bits: 8 * size_of::<Self>() as u32 };
        }
        impl Scalar for $scalar {}
        impl From<$scalar> for Number {
            fn from(scalar: $scalar) -> Self {
                Self::$kind(scalar as $wide)
            }
        }
        impl From<$scalar> for Argument<'_> {
            fn from(scalar: $scalar) -> Self {
                Number::from(scalar).into()
            }
        }
    )*)*};
}

scalars! {
    Float as f64: f32, f64;
    Integer as i64: i8, i16, i32, i64, isize, u8, u16, u32, u64, usize;
}

macro_rules! narrow_floats {
    ($($scalar:ty: $element:expr;)*) => {$(
        impl private::Plain for $scalar {
            const ELEMENT: Element = $element;
        }
        impl Scalar for $scalar {}
        impl From<$scalar> for Number {
            fn from(scalar: $scalar) -> Self {
                Self::Float(scalar.to_f64())
            }
        }
    )*};
}

narrow_floats! {
    half::f16: Element::Float { bits: 16 };
    half::bf16: Element::BFloat;
}

/// One argument for [`Compiled::call`](crate::Compiled::call).
///
/// Make it with `into()`, from a number, or from a reference to a slice, an array, a `Vec` or a single
/// number. A shared reference is never written: where the code might write to it, the code gets a copy.
pub struct Argument<'a> {
    content: Content,
    borrow: PhantomData<&'a mut [u8]>,
}

#[derive(Clone, Copy)]
enum Content {
    Number(Number),
    Memory(Memory),
}

#[derive(Clone, Copy)]
struct Memory {
    start: *mut u8,
    length: usize,
    bytes: usize,
    element: Element,
    is_mutable: bool,
}

impl Argument<'_> {
    fn memory<T: Scalar>(items: *mut [T], is_mutable: bool) -> Self {
        let (length, bytes) = (items.len(), items.len() * size_of::<T>());
        let memory = Memory { start: items.cast(), length, bytes, element: T::ELEMENT, is_mutable };
        Self { content: Content::Memory(memory), borrow: PhantomData }
    }

    /// The array that a kernel is given at this position, if this is one.
    pub(super) fn buffer(&self, name: &str, position: usize, is_by_value: bool) -> Option<Buffer> {
        let Content::Memory(Memory { start, length, bytes, is_mutable, .. }) = self.content else { return None };
        Some(Buffer { name: name.to_owned(), position, start, length, bytes, is_mutable, is_by_value })
    }
}

impl From<Number> for Argument<'_> {
    fn from(number: Number) -> Self {
        Self { content: Content::Number(number), borrow: PhantomData }
    }
}

impl From<bool> for Argument<'_> {
    fn from(flag: bool) -> Self {
        Number::Integer(flag.into()).into()
    }
}

impl<'a, T: Scalar> From<&'a [T]> for Argument<'a> {
    fn from(items: &'a [T]) -> Self {
        Self::memory(ptr::from_ref(items).cast_mut(), false)
    }
}

impl<'a, T: Scalar> From<&'a mut [T]> for Argument<'a> {
    fn from(items: &'a mut [T]) -> Self {
        Self::memory(ptr::from_mut(items), true)
    }
}

impl<'a, T: Scalar> From<&'a T> for Argument<'a> {
    fn from(item: &'a T) -> Self {
        slice::from_ref(item).into()
    }
}

impl<'a, T: Scalar> From<&'a mut T> for Argument<'a> {
    fn from(item: &'a mut T) -> Self {
        slice::from_mut(item).into()
    }
}

impl<'a, T: Scalar, const N: usize> From<&'a [T; N]> for Argument<'a> {
    fn from(items: &'a [T; N]) -> Self {
        items.as_slice().into()
    }
}

impl<'a, T: Scalar, const N: usize> From<&'a mut [T; N]> for Argument<'a> {
    fn from(items: &'a mut [T; N]) -> Self {
        items.as_mut_slice().into()
    }
}

impl<'a, T: Scalar> From<&'a Vec<T>> for Argument<'a> {
    fn from(items: &'a Vec<T>) -> Self {
        items.as_slice().into()
    }
}

impl<'a, T: Scalar> From<&'a mut Vec<T>> for Argument<'a> {
    fn from(items: &'a mut Vec<T>) -> Self {
        items.as_mut_slice().into()
    }
}

/// What is known about one parameter, beyond its type.
pub(super) struct Expected {
    role: Role,
    element: Element,
    is_read_only: bool,
    /// The caller reads an answer from it, so a copy would not do.
    must_be_mutable: bool,
}

impl Expected {
    pub(super) fn new(derivative: &Derivative, role: Role, is_read_only: bool) -> Self {
        let element_of = |kind: Option<&Type>| match kind {
            Some(Type::Float) => Element::Float { bits: 32 },
            _ => Element::Float { bits: 64 },
        };
        let element = match role {
            Role::Primal(index) | Role::Shadow(index) => derivative.report.elements[index],
            Role::Adjoint(index) => element_of(Some(&derivative.primal.parameters[index].kind)),
            Role::Result => element_of(derivative.primal.result.as_ref()),
        };
        let is_tangent = matches!(role, Role::Shadow(_)) && derivative.request.mode == Mode::Forward;
        Self { role, element, is_read_only, must_be_mutable: !matches!(role, Role::Primal(_)) && !is_tangent }
    }

    /// The bits to pass, or what is wrong with the argument. Copies that are made for the call go into `copies`.
    pub(super) fn slot(
        &self,
        kind: &Type,
        argument: &Argument,
        previous: Option<&Argument>,
        copies: &mut Vec<Vec<u128>>,
    ) -> Result<u64, String> {
        let memory = match (kind, argument.content) {
            (Type::Pointer, Content::Memory(memory)) => memory,
            (Type::Pointer, Content::Number(_)) => return Err("takes an array, but got a number".to_owned()),
            (_, Content::Memory(_)) => return Err("takes a number, but got an array".to_owned()),
            (&Type::Integer { bits, .. }, Content::Number(number)) => return Ok(number.as_integer(bits)? as u64),
            (_, Content::Number(number)) => return Ok(number.as_f64().to_bits()),
        };
        self.check(memory, previous)?;
        let mut start = memory.start;
        if !memory.is_mutable && !self.is_read_only {
            let mut copy = vec![0; memory.bytes.div_ceil(size_of::<u128>())];
            start = copy.as_mut_ptr().cast();
            // SAFETY: the argument borrows that many bytes, and the copy is new and at least as long.
            unsafe { ptr::copy_nonoverlapping(memory.start, start, memory.bytes) };
            copies.push(copy);
        }
        Ok(start.expose_provenance() as u64)
    }

    fn check(&self, memory: Memory, previous: Option<&Argument>) -> Result<(), String> {
        let mut element = self.element;
        match (self.role, previous.map(|argument| argument.content)) {
            (Role::Shadow(_), Some(Content::Memory(primal))) if primal.length != memory.length => {
                return Err(format!("is the shadow of {} elements, but has {}", primal.length, memory.length));
            }
            (Role::Shadow(_), Some(Content::Memory(primal))) => element = primal.element,
            (Role::Adjoint(_) | Role::Result, _) if memory.length != 1 => {
                return Err(format!("takes one element, but got {}", memory.length));
            }
            _ => {}
        }
        if element != Element::Unknown && element != memory.element {
            return Err(format!("points to {}, but got {}", element_name(element), element_name(memory.element)));
        }
        if self.must_be_mutable && !memory.is_mutable {
            return Err("receives a derivative, so it needs a mutable reference".to_owned());
        }
        Ok(())
    }
}

fn element_name(element: Element) -> String {
    match element {
        Element::Float { bits } => format!("f{bits}"),
        Element::Integer { bits } => format!("i{bits}"),
        Element::BFloat => "bf16".to_owned(),
        other => format!("{other:?}"),
    }
}
