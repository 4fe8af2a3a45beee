//! Arrays that end where an inaccessible region begins.
//!
//! Code that runs past the end of one faults at once, and does not go on to give a wrong answer.

use std::alloc::{Layout, handle_alloc_error};
use std::{ptr, slice};

use adjoin_passes::Element;
use half::{bf16, f16};
use num_traits::AsPrimitive;

use super::argument::{Argument, Number};

/// A multiple of every page size, and wider than a row of any array that is written out by hand.
const GUARD_BYTES: usize = 1 << 20;

/// An array whose element type is chosen at run time.
pub(crate) struct GuardedArray {
    mapping: *mut u8,
    mapped_bytes: usize,
    start: *mut u8,
    length: usize,
    element: Element,
}

/// Evaluates `$body` with `$items` as the array's slice, of whichever type it has.
macro_rules! with_items {
    ($array:expr, |$items:ident| $body:expr) => {
        with_items!($array, $items, $body,
            Element::Float { bits: 16 } => f16, Element::BFloat => bf16, Element::Float { bits: 32 } => f32,
            Element::Integer { bits: 8 } => i8, Element::Integer { bits: 16 } => i16,
            Element::Integer { bits: 32 } => i32, Element::Integer { bits: 64 } => i64, _ => f64)
    };
    ($array:expr, $items:ident, $body:expr, $($element:pat => $scalar:ty),*) => {
        match $array.element {
            $($element => {
                let $items = $array.items::<$scalar>();
                $body
            })*
        }
    };
}

fn width_of(element: Element) -> usize {
    match element {
        Element::BFloat => size_of::<bf16>(),
        Element::Float { bits: bits @ (16 | 32) } | Element::Integer { bits: bits @ (8 | 16 | 32) } => {
            bits as usize / 8
        }
        _ => size_of::<f64>(),
    }
}

impl GuardedArray {
    /// Converts `numbers` to `element`, or to `double` if that is unknown. An error says what does not fit.
    pub(crate) fn new(numbers: &[Number], element: Element) -> Result<Self, String> {
        let mut array = Self::zeroed(numbers.len(), element);
        for (index, number) in numbers.iter().enumerate() {
            let number = match element {
                Element::Integer { bits } => Number::Integer(number.as_integer(bits)?),
                _ => *number,
            };
            with_items!(array, |items| {
                items[index] = match number {
                    Number::Integer(integer) => integer.as_(),
                    Number::Float(float) => float.as_(),
                }
            });
        }
        Ok(array)
    }

    /// Its address and its length.
    pub(super) fn raw_parts(&self) -> (*mut u8, usize) {
        (self.start, self.length)
    }

    /// Holds as many whole elements as there are in `bytes`.
    pub(super) fn of_bytes(bytes: &[u8], element: Element) -> Self {
        let mut array = Self::zeroed(bytes.len() / width_of(element), element);
        let own = array.bytes();
        own.copy_from_slice(&bytes[..own.len()]);
        array
    }

    pub(super) fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: these are the array's bytes, which are initialised.
        unsafe { slice::from_raw_parts_mut(self.start, self.length * width_of(self.element)) }
    }

    fn zeroed(length: usize, element: Element) -> Self {
        let width = width_of(element);
        let usable_bytes = (length * width).next_multiple_of(GUARD_BYTES);
        let mapped_bytes = usable_bytes + 2 * GUARD_BYTES;
        let (private, accessible) = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the mapping is new, and both offsets lie inside it.
        unsafe {
            let mapping = libc::mmap(ptr::null_mut(), mapped_bytes, libc::PROT_NONE, private, -1, 0);
            if mapping == libc::MAP_FAILED || libc::mprotect(mapping.add(GUARD_BYTES), usable_bytes, accessible) != 0 {
                handle_alloc_error(Layout::array::<u8>(mapped_bytes).expect("the numbers already fit in memory"));
            }
            let start = mapping.add(GUARD_BYTES + usable_bytes - length * width).cast();
            Self { mapping: mapping.cast(), mapped_bytes, start, length, element }
        }
    }

    /// Only `with_items!` calls this, with the type whose width the array was made for.
    fn items<T>(&mut self) -> &mut [T] {
        // SAFETY: the bytes are initialised, and aligned because a whole number of items ends at a page's end.
        unsafe { slice::from_raw_parts_mut(self.start.cast(), self.length) }
    }

    pub(crate) fn argument(&mut self) -> Argument<'_> {
        with_items!(self, |items| items.into())
    }

    pub(crate) fn numbers(&mut self) -> Vec<Number> {
        with_items!(self, |items| items.iter().map(|&item| item.into()).collect())
    }
}

impl Drop for GuardedArray {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `zeroed` made, and no slice of it is still borrowed.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped_bytes) };
    }
}
