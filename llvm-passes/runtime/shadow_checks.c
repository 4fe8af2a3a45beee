// Tests that a shadow exists before it is used.
#include "tape.h"

INLINE void __adjoin_require_allocated(const void *shadow, const void *primal) {
  if (__builtin_expect(!shadow && primal, 0)) __adjoin_stop("out of memory: cannot allocate the shadow of an allocation");
}

// No array is in the first page. Null is there, and so are Rust's empty slices, which all have one address.
INLINE void __adjoin_require_argument_shadow(const void *shadow, const void *primal, size_t must_differ,
                                             const char *message) {
  if (__builtin_expect((!shadow || (must_differ && shadow == primal)) && (uintptr_t)primal >= 4096, 0))
    __adjoin_stop(message);
}
