#include "plane.h"

#include <stdlib.h>
#include <string.h>

#include "tape.h"

enum { GRAIN = 4096, STRETCHES_FOR_EACH_GRAIN = 32 };
// Memory is as aligned as its indices, but not at the same place in a page, where the two would share cache sets.
enum { LINE = 64, SKEW = 17 * LINE };

typedef struct Stretch {
  Window window;
  void *block;
} Stretch;

// The first stretch that ends at or after an index.
static size_t first_reaching(const Plane *plane, uintptr_t index) {
  size_t low = 0;
  for (size_t high = plane->count; low < high;) {
    size_t middle = (low + high) / 2;
    if (plane->stretches[middle].window.end < index) low = middle + 1;
    else high = middle;
  }
  return low;
}

NOINLINE const Window *__adjoin_find_span(Plane *plane, uintptr_t start, uintptr_t end) {
  if (!plane->count) return NULL;
  const Window *window = &plane->stretches[plane->latest].window;
  if (start >= window->start && end <= window->end) return window;
  size_t at = first_reaching(plane, end);
  if (at == plane->count || plane->stretches[at].window.start > start) return NULL;
  return &plane->stretches[plane->latest = at].window;
}

// Pages that nothing has written stay without memory.
static void move_into(const Window *target, Stretch old) {
  for (uintptr_t at = old.window.start; at < old.window.end; at += GRAIN) {
    const char *page = (const char *)(at + old.window.distance);
    if (*page || memcmp(page, page + 1, GRAIN - 1)) memcpy((char *)(at + target->distance), page, GRAIN);
  }
  free(old.block);
}

// Widens a span over the stretches that it meets, and gives the first of those and the one past them.
static void absorb(const Plane *plane, Window *span, size_t *first, size_t *past) {
  for (*past = *first = first_reaching(plane, span->start); *past < plane->count; ++*past) {
    const Window *other = &plane->stretches[*past].window;
    if (other->start > span->end) break;
    if (other->start < span->start) span->start = other->start;
    if (other->end > span->end) span->end = other->end;
  }
}

// A stretch that grows doubles, and the grain coarsens as stretches multiply, so that moving takes linear time.
__attribute__((cold, noinline)) static const Window *grow(Plane *plane, uintptr_t start, uintptr_t end) {
  uintptr_t grain = (uintptr_t)GRAIN << plane->count / STRETCHES_FOR_EACH_GRAIN;
  Window span = {start & -grain, (end + grain - 1) & -grain};
  size_t first, past, largest = 0;
  absorb(plane, &span, &first, &past);
  for (size_t i = first; i < past; i++) {
    size_t length = plane->stretches[i].window.end - plane->stretches[i].window.start;
    if (length > largest) largest = length;
  }
  if (span.end - span.start < 2 * largest) {
    size_t more = 2 * largest - (span.end - span.start);
    if (start < plane->stretches[first].window.start) span.start -= more < span.start ? more : span.start;
    else span.end += more;
    absorb(plane, &span, &first, &past);
  }

  char *block = __adjoin_zeros(span.end - span.start + SKEW + LINE);
  span.distance = ((uintptr_t)block + SKEW + LINE - 1) / LINE * LINE - span.start;
  size_t count = plane->count - (past - first) + 1;
  Stretch *old = plane->stretches, *stretches = __adjoin_zeros(count * sizeof *stretches);
  for (size_t i = 0; i < plane->count; i++) {
    if (i >= first && i < past) move_into(&span, old[i]);
    else stretches[i < first ? i : i - past + first + 1] = old[i];
  }
  stretches[first] = (Stretch){span, block};
  free(old);
  if (plane->copies && past > first) memset(plane->copies, 0, WINDOWS * sizeof(Window));
  plane->stretches = stretches, plane->count = count, plane->latest = first;
  return &stretches[first].window;
}

NOINLINE const Window *__adjoin_make_span(Plane *plane, uintptr_t start, uintptr_t end) {
  const Window *window = __adjoin_find_span(plane, start, end);
  return window ? window : grow(plane, start, end);
}

NOINLINE void __adjoin_clear_span(Plane *plane, uintptr_t start, uintptr_t end) {
  for (size_t at = first_reaching(plane, start); at < plane->count && plane->stretches[at].window.start < end; at++) {
    const Window *window = &plane->stretches[at].window;
    uintptr_t low = start > window->start ? start : window->start, high = end < window->end ? end : window->end;
    memset((char *)(low + window->distance), 0, high - low);
  }
}

NOINLINE void __adjoin_drop_plane(Plane *plane) {
  for (size_t i = 0; i < plane->count; i++) free(plane->stretches[i].block);
  free(plane->stretches);
  if (plane->copies) memset(plane->copies, 0, WINDOWS * sizeof(Window));
  *plane = (Plane){0};
}

enum { BITS = 64 };

static uint64_t *word_for(const Window *window, uintptr_t address) {
  return (uint64_t *)(address / BITS * sizeof(uint64_t) + window->distance);
}

static const Window *marks_for(Plane *marks, uintptr_t start, uintptr_t end) {
  return __adjoin_make_span(marks, start / BITS * sizeof(uint64_t), (end + BITS - 1) / BITS * sizeof(uint64_t));
}

// The first address from `at` on whose bit, flipped by `flip`, is set. Otherwise `end`.
static uintptr_t scan(const Window *window, uintptr_t at, uintptr_t end, uint64_t flip) {
  const uint64_t *word = word_for(window, at);
  uint64_t bits = (*word ^ flip) & ~(uint64_t)0 << at % BITS;
  for (at -= at % BITS; !bits; bits = *++word ^ flip)
    if ((at += BITS) >= end) return end;
  at += (uintptr_t)__builtin_ctzll(bits);
  return at < end ? at : end;
}

NOINLINE size_t __adjoin_mark_next_run(Plane *marks, char **start, char *end) {
  if (*start >= end) return 0;
  const Window *window = marks_for(marks, (uintptr_t)*start, (uintptr_t)end);
  uintptr_t first = scan(window, (uintptr_t)*start, (uintptr_t)end, ~(uint64_t)0);
  if (first == (uintptr_t)end) return 0;
  uintptr_t past = scan(window, first, (uintptr_t)end, 0);
  for (uintptr_t at = first, count; at < past; at += count) {
    count = BITS - at % BITS < past - at ? BITS - at % BITS : past - at;
    *word_for(window, at) |= ~(uint64_t)0 >> (BITS - count) << at % BITS;
  }
  *start = (char *)first;
  return past - first;
}

NOINLINE void __adjoin_widen_marked(Plane *marks, char **start, char **end) {
  uintptr_t low = (uintptr_t)*start, high = (uintptr_t)*end, floor = low > GRAIN ? low - GRAIN : 0;
  const Window *window = marks_for(marks, floor, high + GRAIN);
  *end = (char *)scan(window, high, high + GRAIN, ~(uint64_t)0);
  while (low > floor + BITS && !~*word_for(window, low - 1)) low = (low - 1) / BITS * BITS;
  *start = (char *)low;
}
