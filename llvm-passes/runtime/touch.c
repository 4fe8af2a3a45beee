// Finds the memory that a checkpointed loop reaches, while it first runs. It is exact to the byte, since other threads
// may use what lies between.
#include <stdlib.h>

#include "checkpoint.h"

// The gaps of a smaller step are other fields of the same structs.
enum { WIDEST_DENSE_STEP = 64 };

void *__adjoin_reserve(Tape *tape, size_t bytes);

static void add_piece(Tape *tape, Loop *loop, char *start, size_t bytes) {
  char *initial = memcpy(__adjoin_reserve(store_of(tape), (bytes + 7) & ~(size_t)7), start, bytes);
  Piece *last = loop->pieces.count > loop->frozen ? &ITEMS(Piece, loop->pieces)[loop->pieces.count - 1] : NULL;
  if (last && last->address + last->bytes == start && last->initial + last->bytes == initial) last->bytes += bytes;
  else PUSH(tape, Piece, loop->pieces) = (Piece){start, initial, bytes};
}

// A snapshot takes carried objects whole, but not their shadows, which have adjoints between their pointers.
NOINLINE bool __adjoin_add_pieces(Tape *tape, char *start, char *end, bool is_shadow) {
  bool is_new = false;
  for (size_t bytes; (bytes = __adjoin_mark_next_run(&use_caches(tape)->touched_bytes, &start, end)); start += bytes) {
    if (is_shadow || !__adjoin_is_carried_by(tape->first_sweep, start)) add_piece(tape, tape->first_sweep, start, bytes);
    is_new = true;
  }
  return is_new;
}

NOINLINE void __adjoin_touch_new_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                          bool is_shadow) {
  size_t stride = step < 0 ? -(size_t)step : (size_t)step;
  if (!low || low == high) return;
  if (stride > WIDEST_DENSE_STEP && stride > bytes) {
    for (; low < high; low += stride) __adjoin_add_pieces(tape, low, low + bytes, is_shadow);
    return;
  }
  __adjoin_add_pieces(tape, low, high, is_shadow);
  Range *known = &caches_of(tape)->touched[site];
  bool joins = low <= known->end && high >= known->start;
  *known = (Range){joins && known->start < low ? known->start : low, joins && known->end > high ? known->end : high};
}

// Called before a loop or a copy that reaches elements of so many bytes, from `low` up to `high`.
INLINE void __adjoin_touch_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                    bool is_shadow) {
  const Range *known = &caches_of(tape)->touched[site];
  if (tape->first_sweep && (low < known->start || high > known->end))
    __adjoin_touch_new_elements(tape, site, low, high, step, bytes, is_shadow);
}

NOINLINE void __adjoin_touch_new_value(Tape *tape, size_t site, char *address, size_t bytes, bool is_shadow) {
  if (!tape->first_sweep || !address) return;
  __adjoin_add_pieces(tape, address, address + bytes, is_shadow);
  Caches *caches = caches_of(tape);
  caches->touched_bytes.copies = caches->marks;
  caches->marks[site] = *__adjoin_make_span(&caches->touched_bytes, (uintptr_t)address / 8, (uintptr_t)address / 8 + 1);
}

// The same for one access. A byte of marks covers it, if it is small and aligned.
INLINE void __adjoin_touch_value(Tape *tape, size_t site, char *address, size_t bytes, bool is_shadow) {
  if (!tape->first_sweep) return;
  const Window *window = &caches_of(tape)->marks[site];
  uintptr_t index = (uintptr_t)address / 8;
  if (__builtin_expect(bytes <= 8 && index >= window->start && index < window->end, 1)) {
    unsigned wanted = ((1u << bytes) - 1) << (uintptr_t)address % 8;
    if (__builtin_expect((*(const unsigned char *)(index + window->distance) & wanted) == wanted, 1)) return;
  }
  __adjoin_touch_new_value(tape, site, address, bytes, is_shadow);
}

static int by_start(const void *a, const void *b) {
  const char *first = ((const Range *)a)->start, *second = ((const Range *)b)->start;
  return (first > second) - (first < second);
}

// Scattered writes often cover whole arrays, which are far quicker to copy.
NOINLINE void __adjoin_merge_pieces(Tape *tape, Loop *loop) {
  size_t count = loop->merged = loop->pieces.count;
  if (!count) return;
  Range *sorted = __adjoin_zeros(count * sizeof *sorted);
  for (size_t i = 0; i < count; i++) {
    Piece piece = ITEMS(Piece, loop->pieces)[i];
    sorted[i] = (Range){piece.address, piece.address + piece.bytes};
  }
  qsort(sorted, count, sizeof *sorted, by_start);
  for (size_t i = 0; i < count; i++) {
    if (i && sorted[i].start == sorted[i - 1].end) ITEMS(Range, loop->runs)[loop->runs.count - 1].end = sorted[i].end;
    else PUSH(tape, Range, loop->runs) = sorted[i];
  }
  free(sorted);
}
