// The side table's floats and doubles, laid out as their data is, so that a loop over an array is one over its cells.
//
// Floats whose addresses differ by less than their width are different ones, so each such phase has its own plane.
#include <stdlib.h>

#include "side.h"

typedef struct SidePlane {
  struct SidePlane *next;
  size_t key;
  Plane plane;
} SidePlane;

// What a loop reaches through one pointer.
typedef struct SideStream {
  size_t kind_and_direction;
  char *shadow, *primal, *low, *high;
} SideStream;

enum { PHASE_SHIFT = 3, DIRECTION_SHIFT = 8 };

static inline size_t key_for(size_t kind_and_direction, const char *address) {
  return kind_and_direction | (uintptr_t)address % ((kind_and_direction & KIND) == FLOAT ? 4 : 8) << PHASE_SHIFT;
}

static Plane *plane_for(Tape *tape, size_t key) {
  for (SidePlane *known = tape->planes; known; known = known->next)
    if (known->key == key) return &known->plane;
  SidePlane *added = __adjoin_zeros(sizeof *added);
  added->next = tape->planes, added->key = key;
  tape->has_odd_floats |= key >> PHASE_SHIFT;
  return &(tape->planes = added)->plane;
}

NOINLINE char *__adjoin_plane_cells(Tape *tape, unsigned kind, const char *start, size_t bytes, bool create) {
  if (!create && !tape->has_odd_floats && key_for(kind, start) != kind) return NULL;
  Plane *plane = plane_for(tape, key_for(kind, start));
  const Window *window = (create ? __adjoin_make_span : __adjoin_find_span)(plane, (uintptr_t)start, (uintptr_t)start + bytes);
  return window ? (char *)((uintptr_t)start + window->distance) : NULL;
}

// The floats of one phase whose last bytes are among these.
static Range floats_ending_in(size_t key, const char *start, size_t bytes) {
  size_t width = (key & KIND) == FLOAT ? 4 : 8, phase = key >> PHASE_SHIFT;
  uintptr_t low = (uintptr_t)start + 1 - width, high = low + bytes;
  return (Range){(char *)(low + (phase - low) % width), (char *)(high + (phase - high) % width)};
}

NOINLINE void __adjoin_clear_planes(Tape *tape, unsigned kind, const char *start, size_t bytes) {
  for (SidePlane *known = tape->planes; known; known = known->next) {
    Range floats = floats_ending_in(known->key, start, bytes);
    if ((known->key & KIND) == kind) __adjoin_clear_span(&known->plane, (uintptr_t)floats.start, (uintptr_t)floats.end);
  }
}

NOINLINE void __adjoin_drop_side_planes(Tape *tape) {
  for (SidePlane *known; (known = tape->planes); free(known)) {
    tape->planes = known->next;
    __adjoin_drop_plane(&known->plane);
  }
}

NOINLINE void __adjoin_move_window(Tape *tape, size_t site, size_t key, const char *low, const char *high) {
  size_t direction = key >> DIRECTION_SHIFT;
  Plane *plane = plane_for(direction ? __adjoin_direction(tape, direction) : tape, key % (1 << DIRECTION_SHIFT));
  plane->copies = use_caches(tape)->side;
  Window window = *__adjoin_make_span(plane, (uintptr_t)low, (uintptr_t)high);
  window.key = key;
  plane->copies[site] = window;
}

// The derivatives at `primal`. Those of all the floats from `low` to `high` lie around them, until the next call.
INLINE char *__adjoin_side_cells(Tape *tape, size_t site, size_t kind_and_direction, char *shadow, char *primal, char *low,
                                 char *high) {
  if (shadow != primal) return shadow;
  const Window *window = &caches_of(tape)->side[site];
  size_t key = key_for(kind_and_direction, primal);
  if (__builtin_expect(window->key != key || (uintptr_t)low < window->start || (uintptr_t)high > window->end, 0))
    __adjoin_move_window(tape, site, key, low, high);
  return (char *)((uintptr_t)primal + window->distance);
}

NOINLINE char *__adjoin_side_cells_seldom(Tape *tape, size_t site, size_t kind_and_direction, char *shadow, char *primal,
                                          char *low, char *high) {
  return __adjoin_side_cells(tape, site, kind_and_direction, shadow, primal, low, high);
}

// The same for several streams at once. If one makes room, the cells of the others may move.
NOINLINE void __adjoin_side_streams(Tape *tape, size_t site, const SideStream *streams, size_t count, char **cells) {
  const Window *windows = caches_of(tape)->side;
  bool has_missed = false;
  for (size_t i = 0; i < count; i++) {
    const SideStream *stream = &streams[i];
    const Window *window = &windows[(site + i) % WINDOWS];
    size_t key = key_for(stream->kind_and_direction, stream->primal);
    cells[i] = stream->shadow;
    if (stream->shadow != stream->primal) continue;
    if (window->key != key || (uintptr_t)stream->low < window->start || (uintptr_t)stream->high > window->end)
      has_missed = true, __adjoin_move_window(tape, (site + i) % WINDOWS, key, stream->low, stream->high);
    cells[i] = (char *)((uintptr_t)stream->primal + window->distance);
  }
  for (size_t i = 0; i < count && has_missed; i++) {
    SideStream each = streams[i];
    cells[i] = __adjoin_side_cells_seldom(tape, (site + i) % WINDOWS, each.kind_and_direction, each.shadow, each.primal,
                                          each.low, each.high);
  }
}
