// The tape of a derivative that is itself differentiated.
//
// The analysis tells objects apart by where they are allocated. So every function here is inlined, and each
// reservation is an allocation of its own, which a list keeps until the derivative ends.
#include <malloc.h>

#include "../tape.h"
#include "model.h"

#define PLAIN(name) __attribute__((always_inline)) MODEL(plain_##name)

// The same side table, made to move zeros too.
#define IS_PLAIN
#undef NOINLINE
#define NOINLINE INLINE
#define __adjoin_zeros zeros
#define __adjoin_stop stop
#define __adjoin_drop_side_pages MODEL(plain_drop_side_pages)
#define __adjoin_direction MODEL(plain_direction)
#define __adjoin_locate MODEL(plain_locate)
#define __adjoin_copy_derivatives MODEL(plain_copy_derivatives)
#define __adjoin_move_float MODEL(plain_move_float)
#define __adjoin_move_float_apart MODEL(plain_move_float_apart)
#define __adjoin_move_double MODEL(plain_move_double)
#define __adjoin_move_double_apart MODEL(plain_move_double_apart)
#define __adjoin_store_pointer MODEL(plain_store_pointer)
#define __adjoin_load_pointer MODEL(plain_load_pointer)
#define __adjoin_copy_pointers MODEL(plain_copy_pointers)
#define __adjoin_require_allocated MODEL(plain_require_allocated)
#define __adjoin_require_argument_shadow MODEL(plain_require_argument_shadow)
#define __adjoin_require_own_memory MODEL(plain_require_own_memory)

SPECIALISED void *zeros(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory) stop("out of memory");
  return memory;
}

#include "../shadow_checks.c"
#include "../side.c"

typedef struct Reserved {
  struct Reserved *earlier;
  void *memory;
} Reserved;

typedef struct {
  Tape tape;
  Reserved *reserved;
} PlainTape;

SPECIALISED void *keep(PlainTape *plain, void *memory) {
  if (!memory) stop("out of memory");
  Reserved *entry = allocate_or_stop(sizeof *entry);
  entry->earlier = plain->reserved, entry->memory = memory;
  plain->reserved = entry;
  return memory;
}

PlainTape *PLAIN(begin)(void) { return zeros(sizeof(PlainTape)); }

void *PLAIN(reserve)(PlainTape *plain, size_t bytes) { return keep(plain, malloc(bytes)); }

void *PLAIN(reserve_records)(PlainTape *plain, size_t last, size_t size) {
  if (last >= PTRDIFF_MAX / size) stop("out of memory");
  return keep(plain, malloc((last + 1) * size));
}

void *PLAIN(reserve_object)(PlainTape *plain, size_t bytes, size_t alignment) {
  size_t padded = bytes ? bytes : 1;
  return keep(plain, alignment <= _Alignof(max_align_t) ? malloc(padded) : memalign(alignment, padded));
}

void PLAIN(reserve_globals)(PlainTape *plain, size_t bytes) { plain->tape.globals = keep(plain, calloc(bytes, 1)); }

char *PLAIN(globals)(Tape *tape) { return tape->globals; }

void PLAIN(defer_free)(Tape *tape, void (*release)(void *, size_t, size_t), void *pointer, size_t first,
                       size_t second) {
  Deferred *entry = allocate_or_stop(sizeof *entry);
  entry->earlier = tape->deferred, entry->release = release, entry->pointer = pointer;
  entry->first = first, entry->second = second;
  tape->deferred = entry;
}

void PLAIN(defer_shadow_free)(PlainTape *plain, void (*release)(void *, size_t, size_t), void *shadow, size_t first,
                              size_t second, void *primal) {
  if (shadow == primal) return;
  for (Reserved *entry = plain->reserved; entry; entry = entry->earlier)
    if (entry->memory == shadow) return;
  MODEL(plain_defer_free)(&plain->tape, release, shadow, first, second);
}

void PLAIN(record_peak)(size_t bytes) {}

void PLAIN(end)(PlainTape *plain) {
  for (Deferred *entry = plain->tape.deferred, *earlier; entry; entry = earlier) {
    earlier = entry->earlier;
    if (entry->pointer) entry->release(entry->pointer, entry->first, entry->second);
    free(entry);
  }
  for (Reserved *entry = plain->reserved, *earlier; entry; entry = earlier) {
    earlier = entry->earlier;
    free(entry->memory);
    free(entry);
  }
  if (plain->tape.pages) __adjoin_drop_side_pages(&plain->tape);
  free(plain);
}
