//! What a gradient allocates and frees. One test, since the C heap is counted for the whole process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::hint::black_box;
use std::panic;

use adjoin_grad::{accumulate_grad, grad};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: likewise.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Bytes in use on glibc's heap, where the tape is.
fn heap_bytes() -> usize {
    #[repr(C)]
    struct Statistics([usize; 10]);
    unsafe extern "C" {
        safe fn mallinfo2() -> Statistics;
    }
    let Statistics([_, _, _, _, mapped, _, _, in_arenas, ..]) = mallinfo2();
    mapped + in_arenas
}

/// Needs a tape, and panics at the end if `x` is negative.
fn orbit(x: &f64) -> f64 {
    let end = (0..black_box(20_000)).fold(*x, |y, _| (y * x).sin() + 0.5);
    assert!(*x >= 0.0, "negative");
    end
}

fn orbit_with_a_vector(x: &f64) -> f64 {
    let copies = vec![*x; black_box(10_000)];
    orbit(&copies[black_box(7)]) * copies[0]
}

#[test]
fn repeated_gradients_and_panics_leave_the_heap_as_it_was() {
    let mut slope = 0.0;
    accumulate_grad(orbit, &0.7, &mut slope).unwrap();
    let (first_slope, before) = (slope, (ALLOCATIONS.get(), heap_bytes()));
    accumulate_grad(orbit, &0.7, &mut slope).unwrap();
    assert_eq!((ALLOCATIONS.get(), heap_bytes()), before);
    assert!((slope / first_slope - 2.0).abs() < 1e-12, "{first_slope} and then {slope}");

    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let fail = || panic::catch_unwind(|| grad(orbit_with_a_vector, &-0.7)).map_err(|cause| cause.downcast::<&str>());
    let (first, before) = (fail(), heap_bytes());
    let failures = (0..200).filter(|_| fail().is_err()).count();
    let growth = heap_bytes().saturating_sub(before);
    panic::set_hook(hook);
    assert_eq!((*first.unwrap_err().unwrap(), failures), ("negative", 200));
    assert!(growth < 50_000, "200 panics leaked {growth} bytes");
    assert_eq!(grad(orbit, &0.7), first_slope);
}
