// Supplied sweeps take derivatives as arrays. These functions make such arrays from the side table.
#include "lending.h"

#include <stdlib.h>
#include <string.h>

static size_t width_of(unsigned kind) { return kind == FLOAT ? sizeof(float) : sizeof(double); }

static void *cell_of(Tape *tape, unsigned kind, char *element) {
  char *last = element + width_of(kind) - 1;
  return __adjoin_locate(tape, kind | SIDE_IF_UNSHADOWED, last, last);
}

// Tangents are copied. The adjoints of what is written are moved, and those of what is only read start as zeros.
NOINLINE void *__adjoin_lend(Tape *tape, char *shadow, char *primal, size_t bytes, unsigned kind, int is_reverse,
                             int is_written) {
  if (shadow != primal) return shadow;
  char *lent = __adjoin_zeros(bytes + 1);
  if (is_reverse && !is_written) return lent;
  for (size_t at = 0; at < bytes; at += width_of(kind)) {
    void *cell = cell_of(tape, kind, primal + at);
    memcpy(lent + at, cell, width_of(kind));
    if (is_reverse) memset(cell, 0, width_of(kind));
  }
  return lent;
}

NOINLINE void __adjoin_take_back(Tape *tape, char *shadow, char *primal, size_t bytes, unsigned kind, int is_reverse,
                                 int is_written, char *lent) {
  if (shadow != primal) return;
  for (size_t at = 0; at < bytes && (is_reverse || is_written); at += width_of(kind)) {
    void *cell = cell_of(tape, kind, primal + at);
    if (!is_reverse) memcpy(cell, lent + at, width_of(kind));
    else if (kind == FLOAT) *(float *)cell += *(float *)(lent + at);
    else *(double *)cell += *(double *)(lent + at);
  }
  free(lent);
}

// A copy of what a call overwrites, so that it can be made again in another direction.
NOINLINE void *__adjoin_duplicate(const void *data, size_t bytes) {
  return memcpy(__adjoin_zeros(bytes + 1), data, bytes);
}

__attribute__((always_inline)) void __adjoin_discard(void *copy) { free(copy); }

__attribute__((always_inline)) void __adjoin_require_shadow(const char *shadow, const char *primal, size_t bytes) {
  if (shadow == primal && primal && bytes)
    __adjoin_stop("active data is stored through a pointer whose shadow is null or the pointer itself; give it a shadow of its own");
}
