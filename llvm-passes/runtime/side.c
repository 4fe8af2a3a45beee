// Derivatives and shadow pointers that have no place in a shadow, kept by the address of the data.
//
// A float's derivative belongs to its last byte, the one with the sign. So it travels with that
// byte when the float is moved in pieces, and any store over that byte ends it.
#include "side.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 256, CELL = 16 };

// What is differentiated again moves zeros too, since they have derivatives of their own. And it keeps to pages,
// which the analysis can follow.
#ifdef IS_PLAIN
#define MATTERS(derivative, width) true
#define USES_PLANES(tape, kind) false
#else
#define MATTERS(derivative, width) \
  ((width) == 8 ? memcmp(derivative, &(uint64_t){0}, 8) : memcmp(derivative, (const char[CELL]){0}, width))
#define USES_PLANES(tape, kind) (((kind) == FLOAT || (kind) == DOUBLE) && !(tape)->has_threads && !(tape)->leader)
#endif

typedef struct {
  unsigned char written, primal, shadow;
} PointerByte;

// An x87 float has ten bytes, and padding after them.
static size_t width_of(unsigned kind) {
  return kind <= BFLOAT ? 2 : kind == FLOAT ? 4 : kind == DOUBLE ? 8 : kind == EXTENDED ? 10 : 16;
}

static SidePage *probe(SidePage *pages, size_t capacity, uintptr_t key) {
  size_t at = key * 0x9e3779b97f4a7c15u >> 32;
  while (pages[at &= capacity - 1].bytes && pages[at].key != key) at++;
  return &pages[at];
}

NOINLINE static char *add_page(Tape *tape, uintptr_t key, size_t bytes) {
  if (2 * ++tape->page_count > tape->page_capacity) {
    size_t capacity = tape->page_capacity ? 2 * tape->page_capacity : 64;
    SidePage *pages = __adjoin_zeros(capacity * sizeof *pages);
    for (size_t i = 0; i < tape->page_capacity; i++)
      if (tape->pages[i].bytes) *probe(pages, capacity, tape->pages[i].key) = tape->pages[i];
    free(tape->pages);
    tape->pages = pages, tape->page_capacity = capacity;
  }
  SidePage *page = probe(tape->pages, tape->page_capacity, key);
  *page = (SidePage){key, __adjoin_zeros(bytes)};
  return page->bytes;
}

static void *own_entry(Tape *tape, unsigned plane, const char *address, bool create) {
  size_t size = plane == POINTERS ? sizeof(PointerByte) : width_of(plane);
  uintptr_t key = (uintptr_t)address / PAGE * 8 + plane;
  char *page = tape->pages ? probe(tape->pages, tape->page_capacity, key)->bytes : NULL;
  if (!page && create) page = add_page(tape, key, PAGE * size);
  return page ? page + (uintptr_t)address % PAGE * size : NULL;
}

// The threads of a region share their leader's table.
NOINLINE static void *entry(Tape *tape, unsigned plane, const char *address, bool create) {
  if (!tape->leader) return own_entry(tape, plane, address, create);
  acquire_lock(&tape->leader->lock);
  void *found = own_entry(tape->leader, plane, address, create);
  release_lock(&tape->leader->lock);
  return found;
}

// Each direction after the first has a table of its own, whose head is kept in a page of the first one's.
NOINLINE Tape *__adjoin_direction(Tape *tape, size_t direction) {
  _Static_assert(sizeof(Tape) <= PAGE * CELL, "a tape fits in a page");
  Tape *own = own_entry(tape, DIRECTIONS, (const char *)(direction * PAGE), true);
  own->has_threads = tape->has_threads;
  if (tape->leader && !own->leader) own->leader = entry(tape, DIRECTIONS, (const char *)(direction * PAGE), true);
  return own;
}

static void drop_pages(Tape *tape) {
  for (size_t i = 0; i < tape->page_capacity; i++) free(tape->pages[i].bytes);
  free(tape->pages);
}

NOINLINE void __adjoin_drop_side_pages(Tape *tape) {
  for (size_t i = 0; i < tape->page_capacity; i++) {
    if (tape->pages[i].key % 8 != DIRECTIONS) continue;
    Tape *direction = (Tape *)tape->pages[i].bytes;
    drop_pages(direction);
    if (USES_PLANES(direction, DOUBLE)) __adjoin_drop_side_planes(direction);
  }
  drop_pages(tape);
}

NOINLINE static char *find(Tape *tape, unsigned how, char *shadow, const char *primal, bool create) {
  size_t width = width_of(how & KIND), alignment = width > 8 ? 16 : width;
  if (how & ABSENT) return NULL;
  if (shadow == primal && how & SIDE_IF_UNSHADOWED) {
    if (USES_PLANES(tape, how & KIND)) return __adjoin_plane_cells(tape, how & KIND, primal + 1 - width, width, create);
    return entry(tape, how & KIND, primal, create);
  }
  if (shadow == primal || (how & CHECK_ALIGNMENT && ((uintptr_t)primal + 1 - width) % alignment)) return NULL;
  return shadow + 1 - width;
}

// The derivative of the float whose last byte is at `primal`.
NOINLINE void *__adjoin_locate(Tape *tape, unsigned how, char *shadow, const char *primal) {
  bool create = !(how & IS_NOT_ADDED);
  size_t width = width_of(how & KIND);
  // Most bytes of an integer that might be part of a float end here.
  bool is_skipped = !create && shadow == primal && USES_PLANES(tape, how & KIND) && !tape->has_odd_floats &&
                    ((uintptr_t)primal + 1) & (width - 1);
  char *cell = is_skipped ? NULL : find(tape, how, shadow, primal, create);
  return cell ? cell : memset(tape->nowhere, 0, sizeof tape->nowhere);
}

#define ADD(type)                                                                                                      \
  {                                                                                                                    \
    type sum = 0, term = 0;                                                                                            \
    memcpy(&sum, to, width), memcpy(&term, amount, width);                                                             \
    sum += term;                                                                                                       \
    memcpy(to, &sum, width);                                                                                           \
  }

// The rarer formats are added in generated code, which keeps their support routines out of every program.
static void add(unsigned kind, char *to, const char *amount, void (*add_other)(char *, const char *)) {
  size_t width = width_of(kind);
  if (kind == FLOAT) ADD(float)
  else if (kind == DOUBLE) ADD(double)
  else add_other(to, amount);
}

// Moves adjoints back, where every element is a float of one kind and the derivatives of both sides are arrays.
#define MOVE_ADJOINTS(name, type)                                                                                      \
  typedef type __attribute__((aligned(1))) loose_##type;                                                               \
  __attribute__((always_inline)) void name##_apart(loose_##type *restrict target, loose_##type *restrict source,       \
                                                   size_t bytes) {                                                     \
    for (size_t i = 0; i < bytes / sizeof(type); i++) source[i] += target[i], target[i] = 0;                           \
  }                                                                                                                    \
  __attribute__((always_inline)) void name(loose_##type *target, loose_##type *source, size_t bytes) {                 \
    if ((uintptr_t)target - (uintptr_t)source >= bytes && (uintptr_t)source - (uintptr_t)target >= bytes)              \
      return name##_apart(target, source, bytes);                                                                      \
    size_t count = bytes / sizeof(type);                                                                               \
    for (size_t step = 0; step < count; step++) {                                                                      \
      size_t i = (uintptr_t)target > (uintptr_t)source ? step : count - 1 - step;                                      \
      type held = target[i];                                                                                           \
      target[i] = 0;                                                                                                   \
      source[i] += held;                                                                                               \
    }                                                                                                                  \
  }
MOVE_ADJOINTS(__adjoin_move_float, float)
MOVE_ADJOINTS(__adjoin_move_double, double)

// The derivatives of an array of floats, or null if it has none.
static char *array_cells(Tape *tape, unsigned how, char *shadow, const char *primal, size_t bytes) {
  if (how & ABSENT) return NULL;
  if (shadow != primal) return shadow;
  return how & SIDE_IF_UNSHADOWED ? __adjoin_plane_cells(tape, how & KIND, primal, bytes, true) : NULL;
}

static bool is_array(const char *ends, size_t period, size_t width) {
  for (size_t i = 0; i < period; i++)
    if (!ends[i] != (i % width != width - 1)) return false;
  return period % width == 0;
}

static bool is_in_table(unsigned how, const char *shadow, const char *primal) {
  return shadow == primal && how & SIDE_IF_UNSHADOWED && !(how & ABSENT);
}

static bool has_only_aligned_ends(const char *ends, size_t period, size_t width) {
  for (size_t i = 0; i < period; i++)
    if (ends[i] && i % width != width - 1) return false;
  return period % width == 0;
}

// For the floats among other fields, once the derivatives of both sides have been found.
static void copy_marked(int reverse, size_t bytes, const char *ends, size_t period, size_t width, char *to, char *from) {
  bool ascending = ((uintptr_t)to < (uintptr_t)from) != reverse;
  for (size_t step = 0; step < bytes; step += width) {
    size_t i = ascending ? step : bytes - width - step;
    if (!ends[(i + width - 1) % period]) continue;
    if (width == sizeof(float)) {
      if (!from) memset(to + i, 0, sizeof(float));
      else if (reverse) __adjoin_move_float((void *)(to + i), (void *)(from + i), sizeof(float));
      else memmove(to + i, from + i, sizeof(float));
    } else {
      if (!from) memset(to + i, 0, sizeof(double));
      else if (reverse) __adjoin_move_double((void *)(to + i), (void *)(from + i), sizeof(double));
      else memmove(to + i, from + i, sizeof(double));
    }
  }
}

// Does to derivatives of one kind what a copy from `source` to `target` calls for: copies tangents,
// or moves adjoints back. `ends` marks the bytes, within each `period`, at which a float may end.
NOINLINE void __adjoin_copy_derivatives(Tape *tape, int reverse, size_t bytes, const char *ends, size_t period,
                                        unsigned target_how, char *target_shadow, const char *target,
                                        unsigned source_how, char *source_shadow, const char *source,
                                        void (*add_other)(char *, const char *)) {
  size_t width = width_of(target_how & KIND);
  bool is_linear = USES_PLANES(tape, target_how & KIND), is_to_table = is_in_table(target_how, target_shadow, target);
  if (is_linear && is_to_table && source_how & ABSENT) return __adjoin_clear_planes(tape, target_how & KIND, target, bytes);
  // Where the data has no float, the table has zeros. So within it, any bytes may pass for an array.
  bool is_aligned = is_linear && ((uintptr_t)target | (uintptr_t)source) % width == 0 && !tape->has_odd_floats;
  bool is_from_table = is_in_table(source_how, source_shadow, source);
  bool is_whole = (is_aligned && is_to_table && is_from_table) ||
                  (is_linear && !(target_how & CHECK_ALIGNMENT) && is_array(ends, period, width));
  bool skips_others = (is_to_table || target_how & CHECK_ALIGNMENT) && (is_from_table || source_how & (CHECK_ALIGNMENT | ABSENT));
  if (is_whole || (is_aligned && (skips_others || has_only_aligned_ends(ends, period, width)))) {
    if (!(bytes -= bytes % width)) return;
    // Making room for one side may move the other.
    array_cells(tape, source_how, source_shadow, source, bytes);
    void *to = array_cells(tape, target_how, target_shadow, target, bytes);
    void *from = array_cells(tape, source_how, source_shadow, source, bytes);
    if (!to) return;
    if (!is_whole) copy_marked(reverse, bytes, ends, period, width, to, from);
    else if (!from) memset(to, 0, bytes);
    else if (!reverse) memmove(to, from, bytes);
    else if (width == sizeof(float)) __adjoin_move_float(to, from, bytes);
    else __adjoin_move_double(to, from, bytes);
    return;
  }
  bool ascending = ((uintptr_t)target < (uintptr_t)source) != reverse;
  for (size_t step = 0, phase = ascending ? 0 : (bytes + period - 1) % period; step < bytes; step++) {
    size_t i = ascending ? step : bytes - 1 - step;
    bool ends_here = ends[phase];
    phase = ascending ? (phase + 1 == period ? 0 : phase + 1) : (phase ? phase : period) - 1;
    if (!ends_here) continue;
    char held[CELL] = {0};
    if (reverse) {
      char *to = find(tape, target_how, target_shadow + i, target + i, false);
      if (!to || !MATTERS(to, width)) continue;
      memcpy(held, to, width), memset(to, 0, width);
      char *from = find(tape, source_how, source_shadow + i, source + i, true);
      if (from) add(target_how & KIND, from, held, add_other);
    } else {
      char *from = find(tape, source_how, source_shadow + i, source + i, false);
      if (from) memcpy(held, from, width);
      char *to = find(tape, target_how, target_shadow + i, target + i, MATTERS(held, width));
      if (to) memcpy(to, held, width);
    }
  }
}

enum { WORD = sizeof(void *) };

// Records `shadow` as the shadow of the bytes `primal`, which are about to be stored at `address`.
NOINLINE void __adjoin_store_pointer(Tape *tape, char *shadow_address, const char *address, size_t bytes,
                                     const unsigned char *primal, const unsigned char *shadow) {
  if (shadow_address != address) return (void)memcpy(shadow_address, shadow, bytes);
  PointerByte *at = NULL;
  for (size_t i = 0; i < bytes; i++, at++) {
    if (!at || (uintptr_t)(address + i) % PAGE == 0) at = entry(tape, POINTERS, address + i, true);
    *at = (PointerByte){1, primal[i], shadow[i]};
  }
}

// Finds the shadow of the bytes at `address`. An entry counts only if the data still matches it,
// since library code overwrites pointers without a word.
NOINLINE void __adjoin_load_pointer(Tape *tape, const char *shadow_address, const char *address, size_t bytes,
                                    unsigned char *shadow) {
  if (shadow_address != address) return (void)memcpy(shadow, shadow_address, bytes);
  for (size_t word = 0; word < bytes; word += WORD) {
    size_t size = bytes - word < WORD ? bytes - word : WORD, i = word;
    for (PointerByte *at = NULL; i < word + size; i++, at++) {
      if (!at || (uintptr_t)(address + i) % PAGE == 0) at = entry(tape, POINTERS, address + i, false);
      if (!at || !at->written || at->primal != (unsigned char)address[i]) break;
      shadow[i] = at->shadow;
    }
    if (i < word + size) memcpy(shadow + word, address + word, size);
  }
}

// Copies the shadows of the bytes that `mask` marks within each `period`, or zeroes them if there is
// no source. Runs before the data itself is copied.
NOINLINE void __adjoin_copy_pointers(Tape *tape, size_t bytes, const char *mask, size_t period, char *target_shadow,
                                     const char *target, const char *source_shadow, const char *source) {
  size_t lead = (uintptr_t)source % WORD, words = (lead + bytes + WORD - 1) / WORD;
  for (size_t step = 0; step < words; step++) {
    size_t word = (uintptr_t)target < (uintptr_t)source ? step : words - 1 - step;
    size_t start = word ? word * WORD - lead : 0, end = (word + 1) * WORD - lead;
    if (end > bytes) end = bytes;
    while (start < end && !mask[start % period]) start++;
    while (start < end && !mask[(end - 1) % period]) end--;
    if (start == end) continue;
    unsigned char primal[WORD] = {0}, shadow[WORD] = {0};
    if (source) {
      memcpy(primal, source + start, end - start);
      __adjoin_load_pointer(tape, source_shadow + start, source + start, end - start, shadow);
    }
    __adjoin_store_pointer(tape, target_shadow + start, target + start, end - start, primal, shadow);
  }
}

// Guards an untyped access that the analysis could not keep apart from the caller's memory.
__attribute__((always_inline)) void __adjoin_require_own_memory(const char *shadow, const char *primal) {
  if (shadow != primal) __adjoin_stop("bytes of an argument with a shadow were moved without a type: copy its fields one by one");
}
