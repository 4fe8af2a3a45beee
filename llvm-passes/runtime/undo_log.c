// Saves what a write replaces only if the reverse sweep may load it again.
//
// Loads *protect* their bytes, which then stay protected. Any superset of those is right, so near ranges are merged.
// A write that meets them pushes an entry, and its reverse pops that.
#include <string.h>

#include "tape.h"

enum { FIRST_CLOSED_GAP = 256 };

typedef struct Saved {
  struct Saved *earlier;
  char *address;
} Saved;

// Its bytes are those of `count` elements, which are `step` apart.
typedef struct SavedElements {
  Saved head;
  size_t count, bytes;
  intptr_t step;
} SavedElements;

void *__adjoin_reserve(Tape *tape, size_t bytes);

static const Range BEYOND = {(char *)UINTPTR_MAX, (char *)UINTPTR_MAX};

// The last range that starts below an address.
static size_t below(Tape *tape, const char *address) {
  Caches *caches = use_caches(tape);
  if (!caches->closed_gap) caches->closed_gap = FIRST_CLOSED_GAP, caches->protected[1] = BEYOND;
  size_t low = 0;
  for (size_t high = caches->protected_count; low < high;) {
    size_t middle = (low + high + 1) / 2;
    if (caches->protected[middle].start < address) low = middle;
    else high = middle - 1;
  }
  return low;
}

static bool is_near(const Caches *caches, const char *end, const char *start) {
  return start <= end || (size_t)(start - end) <= caches->closed_gap;
}

// Merges the ranges from `first` on with their near neighbours.
static void close_gaps(Caches *caches, size_t first) {
  Range *ranges = caches->protected;
  size_t kept = first;
  for (size_t i = first + 1; i <= caches->protected_count; i++) {
    if (!is_near(caches, ranges[kept].end, ranges[i].start)) ranges[++kept] = ranges[i];
    else if (ranges[i].end > ranges[kept].end) ranges[kept].end = ranges[i].end;
  }
  while (caches->protected_count > kept) ranges[caches->protected_count--] = BEYOND;
}

NOINLINE void __adjoin_protect_more(Tape *tape, size_t site, char *start, char *end) {
  // The ends of a loop that never runs may be anything.
  if (start >= end || !start) return;
  Caches *caches = caches_of(tape);
  Range *ranges = caches->protected;
  size_t at = caches->nearest[site];
  if (!at || ranges[at].start > start || !is_near(caches, ranges[at].end, start)) at = below(tape, start + 1);
  if (!at || !is_near(caches, ranges[at].end, start)) {
    at++;
    memmove(ranges + at + 1, ranges + at, (++caches->protected_count + 1 - at) * sizeof *ranges);
    ranges[at] = (Range){start, end};
  }
  if (end > ranges[at].end) ranges[at].end = end;
  if (is_near(caches, ranges[at].end, ranges[at + 1].start)) close_gaps(caches, at);
  caches->nearest[site] = (unsigned char)at;
  while (caches->protected_count == MOST_PROTECTED) caches->closed_gap *= 2, close_gaps(caches, 1);
}

INLINE void __adjoin_protect(Tape *tape, size_t site, char *start, char *end) {
  const Range *range = &caches_of(tape)->protected[caches_of(tape)->nearest[site]];
  if (__builtin_expect(start < range->start || end > range->end, 0)) __adjoin_protect_more(tape, site, start, end);
}

NOINLINE bool __adjoin_search_protected(Tape *tape, size_t site, const char *start, const char *end) {
  size_t at = below(tape, end);
  caches_of(tape)->nearest[site] = (unsigned char)at;
  return caches_of(tape)->protected[at].end > start;
}

INLINE static inline bool meets_protected(Tape *tape, size_t site, const char *start, const char *end) {
  const Range *range = &caches_of(tape)->protected[caches_of(tape)->nearest[site]];
  bool is_above = start >= range[0].end;
  if (__builtin_expect(is_above ? end <= range[1].start : end > range[0].start, 1)) return !is_above;
  return __adjoin_search_protected(tape, site, start, end);
}

INLINE static inline void *push(Tape *tape, char *address, size_t bytes) {
  Saved *entry = __adjoin_reserve(tape, (bytes + 7) & ~(size_t)7);
  *entry = (Saved){tape->saved, address};
  return tape->saved = entry;
}

// Says whether it has pushed an entry.
INLINE unsigned char __adjoin_save_value(Tape *tape, size_t site, char *address, size_t bytes) {
  if (!meets_protected(tape, site, address, address + bytes)) return 0;
  memcpy((Saved *)push(tape, address, sizeof(Saved) + bytes) + 1, address, bytes);
  return 1;
}

static void copy_element(char *target, const char *source, size_t bytes) {
  if (bytes == sizeof(double)) memcpy(target, source, sizeof(double));
  else memcpy(target, source, bytes);
}

NOINLINE void __adjoin_push_elements(Tape *tape, char *low, char *high, intptr_t step, size_t bytes) {
  size_t stride = step < 0 ? -(size_t)step : (size_t)step, count = stride > bytes ? (size_t)(high - low) / stride + 1 : 1;
  if (stride <= bytes) bytes = (size_t)(high - low);
  SavedElements *entry = push(tape, low, sizeof *entry + count * bytes);
  entry->count = count, entry->bytes = bytes, entry->step = (intptr_t)stride;
  for (size_t i = 0; i < count; i++) copy_element((char *)(entry + 1) + i * bytes, low + i * stride, bytes);
}

// For all that a loop or a copy writes, from `low` up to `high`. Adds the entries that it pushes to `pushed`.
INLINE unsigned char __adjoin_save_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                            unsigned char pushed) {
  if (low == high || !meets_protected(tape, site, low, high)) return pushed;
  __adjoin_push_elements(tape, low, high, step, bytes);
  return pushed + 1;
}

// Code that writes no tape calls these instead, so that its segments count what a replay may save.
INLINE unsigned char __adjoin_count_value(Tape *tape, size_t site, char *address, size_t bytes) {
  return tape->origin -= sizeof(Saved) + bytes, 0;
}

INLINE unsigned char __adjoin_count_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                             unsigned char pushed) {
  size_t stride = step < 0 ? -(size_t)step : (size_t)step, span = (size_t)(high - low);
  return tape->origin -= sizeof(SavedElements) + (stride > bytes ? (span / stride + 1) * bytes : span), 0;
}

// The first entry for some bytes has their final value, and is the last to be run. A thread's may be rewound.
NOINLINE void __adjoin_keep_for_caller(Tape *tape, char *address, size_t bytes) {
  char *end = address + bytes;
  for (; tape->leader ? address < end : (bytes = __adjoin_mark_next_run(&use_caches(tape)->redone_bytes, &address, end));
       address += bytes) {
    void *final = memcpy(__adjoin_reserve_object(tape, bytes, 8), address, bytes);
    __adjoin_defer_free(tape, NULL, address, (size_t)final, bytes);
  }
}

// Called before a write that the caller can see is undone, so that it is made again at the end. A loop that is being
// replayed has kept all that it writes.
INLINE void __adjoin_redo_later(Tape *tape, char *address, size_t bytes) {
  if (!tape->replaying_loops) __adjoin_keep_for_caller(tape, address, bytes);
}

INLINE void __adjoin_undo_value(Tape *tape, unsigned char pushed, size_t bytes, bool is_seen_by_caller) {
  if (!pushed) return;
  Saved *entry = tape->saved;
  tape->saved = entry->earlier;
  if (is_seen_by_caller) __adjoin_redo_later(tape, entry->address, bytes);
  memcpy(entry->address, entry + 1, bytes);
}

NOINLINE void __adjoin_pop_elements(Tape *tape, bool is_seen_by_caller) {
  SavedElements *entry = (SavedElements *)tape->saved;
  tape->saved = entry->head.earlier;
  for (size_t i = 0; i < entry->count; i++) {
    char *address = entry->head.address + (intptr_t)i * entry->step;
    if (is_seen_by_caller) __adjoin_redo_later(tape, address, entry->bytes);
    copy_element(address, (char *)(entry + 1) + i * entry->bytes, entry->bytes);
  }
}

INLINE void __adjoin_undo_elements(Tape *tape, unsigned char pushed, bool is_seen_by_caller) {
  while (pushed--) __adjoin_pop_elements(tape, is_seen_by_caller);
}
