// Finds the memory that a checkpointed loop reaches, while it first runs. It is exact to the byte, since other threads
// may use what lies between.
#include <stdlib.h>

#include "checkpoint.h"

// The gaps of a smaller step are other fields of the same structs.
enum { WIDEST_DENSE_STEP = 64 };

enum { FIRST_BLOCK = 256, MOST_DOUBLINGS = 8 };

static char *room_for(Tape *tape, Loop *loop, size_t bytes) {
  if ((size_t)(loop->spare.end - loop->spare.start) < bytes) {
    size_t size = (size_t)FIRST_BLOCK << (loop->blocks.count < MOST_DOUBLINGS ? loop->blocks.count : MOST_DOUBLINGS);
    if (size < bytes) size = bytes;
    char *block = __adjoin_grab(tape, size);
    PUSH(tape, void *, loop->blocks) = block;
    loop->spare = (Range){block, block + size};
  }
  return (loop->spare.start += bytes) - bytes;
}

static bool is_just_before(const Piece *first, const Piece *second) {
  return first->address + first->bytes == second->address && first->is_foreign == second->is_foreign;
}

static void add_piece(Tape *tape, Loop *loop, char *start, size_t bytes, unsigned flags) {
  char *initial = memcpy(room_for(tape, loop, bytes), start, bytes);
  Piece piece = {start, initial, bytes, flags & FOREIGN};
  List *list = flags & ONLY_READ ? &loop->reads : &loop->pieces;
  Piece *last = list->count > (flags & ONLY_READ ? 0 : loop->frozen) ? &ITEMS(Piece, *list)[list->count - 1] : NULL;
  if (last && is_just_before(last, &piece) && last->initial + last->bytes == initial) last->bytes += bytes;
  else PUSH(tape, Piece, *list) = piece;
}

// A snapshot takes carried objects whole, but not their shadows, which have adjoints between their pointers.
NOINLINE bool __adjoin_add_pieces(Tape *tape, char *start, char *end, unsigned flags) {
  Plane *marks = &use_caches(tape)->touched[flags & ONLY_READ].bytes;
  bool is_new = false;
  for (size_t bytes; (bytes = __adjoin_mark_next_run(marks, &start, end)); start += bytes) {
    if (flags & SHADOW || !__adjoin_is_carried_by(tape->first_sweep, start)) add_piece(tape, tape->first_sweep, start, bytes, flags);
    is_new = true;
  }
  return is_new;
}

NOINLINE void __adjoin_touch_new_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                          unsigned flags) {
  size_t stride = step < 0 ? -(size_t)step : (size_t)step;
  if (!low || low == high) return;
  if (stride > WIDEST_DENSE_STEP && stride > bytes) {
    if (low + stride < high && stride > tape->first_sweep->widest_step) tape->first_sweep->widest_step = stride;
    for (; low < high; low += stride) __adjoin_add_pieces(tape, low, low + bytes, flags);
    return;
  }
  __adjoin_add_pieces(tape, low, high, flags);
  Range *known = &caches_of(tape)->touched[flags & ONLY_READ].ranges[site];
  bool joins = low <= known->end && high >= known->start;
  *known = (Range){joins && known->start < low ? known->start : low, joins && known->end > high ? known->end : high};
}

// Called before a loop or a copy that reaches elements of so many bytes, from `low` up to `high`.
INLINE void __adjoin_touch_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                    unsigned flags) {
  if (!tape->first_sweep) return;
  // Within the replay of an outer loop, the caller's memory is a copy of our own.
  if (flags & FOREIGN && tape->relocations.count) {
    intptr_t distance = __adjoin_relocation(tape, site, low, (size_t)(high - low));
    low += distance, high += distance, flags &= ~(unsigned)FOREIGN;
  }
  const Range *known = &caches_of(tape)->touched[flags & ONLY_READ].ranges[site];
  if (low < known->start || high > known->end) __adjoin_touch_new_elements(tape, site, low, high, step, bytes, flags);
}

NOINLINE void __adjoin_touch_new_value(Tape *tape, size_t site, char *address, size_t bytes, unsigned flags) {
  if (!address) return;
  __adjoin_add_pieces(tape, address, address + bytes, flags);
  Touched *touched = &caches_of(tape)->touched[flags & ONLY_READ];
  touched->bytes.copies = touched->marks;
  touched->marks[site] = *__adjoin_make_span(&touched->bytes, (uintptr_t)address / 8, (uintptr_t)address / 8 + sizeof(uint64_t));
}

// The same for one access. A word of marks covers it, since it has at most 56 bytes.
INLINE void __adjoin_touch_value(Tape *tape, size_t site, char *address, size_t bytes, unsigned flags) {
  if (!tape->first_sweep) return;
  if (flags & FOREIGN && tape->relocations.count)
    address += __adjoin_relocation(tape, site, address, bytes), flags &= ~(unsigned)FOREIGN;
  const Window *window = &caches_of(tape)->touched[flags & ONLY_READ].marks[site];
  uintptr_t index = (uintptr_t)address / 8;
  if (__builtin_expect(index >= window->start && index + sizeof(uint64_t) <= window->end, 1)) {
    uint64_t marks, wanted = (((uint64_t)1 << bytes) - 1) << (uintptr_t)address % 8;
    memcpy(&marks, (const void *)(index + window->distance), sizeof marks);
    if (__builtin_expect((marks & wanted) == wanted, 1)) return;
  }
  __adjoin_touch_new_value(tape, site, address, bytes, flags);
}

NOINLINE void __adjoin_forget_touches(Tape *tape) {
  Caches *caches = caches_of(tape);
  __adjoin_drop_plane(&caches->touched[0].bytes), __adjoin_drop_plane(&caches->touched[ONLY_READ].bytes);
  memset(caches->touched, 0, sizeof caches->touched);
}

NOINLINE int __adjoin_by_address(const void *first, const void *second) {
  const char *a = ((const Piece *)first)->address, *b = ((const Piece *)second)->address;
  return (a > b) - (a < b);
}

// Scattered writes often cover whole arrays, which are far quicker to copy.
NOINLINE void __adjoin_merge_pieces(Tape *tape, Loop *loop) {
  size_t count = loop->merged = loop->pieces.count;
  if (!count) return;
  Piece *sorted = memcpy(__adjoin_zeros(count * sizeof *sorted), loop->pieces.items, count * sizeof *sorted);
  qsort(sorted, count, sizeof *sorted, __adjoin_by_address);
  for (size_t i = 0; i < count; i++) {
    if (i && is_just_before(&sorted[i - 1], &sorted[i])) ITEMS(Piece, loop->runs)[loop->runs.count - 1].bytes += sorted[i].bytes;
    else PUSH(tape, Piece, loop->runs) = sorted[i];
  }
  free(sorted);
}
