// The tape of a derivative that is itself differentiated.
//
// The analysis tells objects apart by where they are allocated. So every function here is inlined, and each
// reservation is an allocation of its own, which a list keeps until the tape is rewound. `prepare/scratch.rs` has a
// faster way for forward mode.

#include "../tape.h"
#include "model.h"

#define PLAIN(name) __attribute__((always_inline)) MODEL(plain_##name)

#define NOT_INLINED __attribute__((noinline))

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
  Reserved *reserved;
  void *scratch[3];
  Deferred *deferred;
} PlainMark;

typedef struct {
  Tape tape;
  Reserved *reserved;
  PlainMark start;
} PlainTape;
_Static_assert(sizeof(PlainMark) == 5 * sizeof(void *) && sizeof(PlainTape) <= 56 * 8, "`emit` gives them this much room");

NOT_INLINED void *MODEL(scratch_reserve_object)(PlainTape *plain, size_t bytes, size_t alignment) {
  size_t padded = bytes ? bytes : 1;
  void *memory = alignment <= _Alignof(max_align_t) ? malloc(padded) : aligned_alloc(alignment, padded);
  if (!memory) stop("out of memory");
  Reserved *entry = allocate_or_stop(sizeof *entry);
  entry->earlier = plain->reserved, entry->memory = memory;
  plain->reserved = entry;
  return memory;
}

NOT_INLINED void MODEL(scratch_mark)(PlainTape *plain, PlainMark *mark) { mark->reserved = plain->reserved; }

NOT_INLINED void MODEL(scratch_rewind)(PlainTape *plain, PlainMark *mark) {
  for (Reserved *entry; (entry = plain->reserved) != mark->reserved; free(entry)) {
    plain->reserved = entry->earlier;
    free(entry->memory);
  }
}

NOT_INLINED int MODEL(scratch_holds)(PlainTape *plain, const void *pointer) {
  for (Reserved *entry = plain->reserved; entry; entry = entry->earlier)
    if (entry->memory == pointer) return 1;
  return 0;
}

void PLAIN(mark)(PlainTape *plain, PlainMark *mark) {
  mark->deferred = plain->tape.deferred;
  MODEL(scratch_mark)(plain, mark);
}

void PLAIN(rewind)(PlainTape *plain, PlainMark *mark) {
  for (Deferred *entry; (entry = plain->tape.deferred) != mark->deferred; free(entry)) {
    plain->tape.deferred = entry->earlier;
    if (entry->pointer) entry->release(entry->pointer, entry->first, entry->second);
  }
  MODEL(scratch_rewind)(plain, mark);
}

void PLAIN(begin)(PlainTape *plain) {
  memset(plain, 0, sizeof *plain);
  MODEL(plain_mark)(plain, &plain->start);
}

void *PLAIN(reserve)(PlainTape *plain, size_t bytes) { return MODEL(scratch_reserve_object)(plain, bytes, 8); }

void *PLAIN(reserve_records)(PlainTape *plain, size_t last, size_t size) {
  if (last >= PTRDIFF_MAX / size) stop("out of memory");
  return MODEL(scratch_reserve_object)(plain, (last + 1) * size, 8);
}

void *PLAIN(reserve_object)(PlainTape *plain, size_t bytes, size_t alignment) {
  return MODEL(scratch_reserve_object)(plain, bytes, alignment);
}

void PLAIN(reserve_globals)(PlainTape *plain, size_t bytes) {
  plain->tape.globals = memset(MODEL(scratch_reserve_object)(plain, bytes, 16), 0, bytes);
}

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
  if (shadow != primal && !MODEL(scratch_holds)(plain, shadow)) MODEL(plain_defer_free)(&plain->tape, release, shadow, first, second);
}

void PLAIN(record_peak)(size_t bytes) {}

void PLAIN(end)(PlainTape *plain) {
  MODEL(plain_rewind)(plain, &plain->start);
  if (plain->tape.pages) __adjoin_drop_side_pages(&plain->tape);
}
