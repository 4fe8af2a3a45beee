// A sparse array of zeros with the whole address space for its indices. Any span of it can be had in one piece.
#pragma once
#include "system.h"

// The indices from `start` to `end` are at `distance` from their memory.
typedef struct Window {
  uintptr_t start, end, distance;
  // For the window's user, to tell planes apart.
  size_t key;
} Window;

enum { WINDOWS = 64 };

typedef struct Plane {
  // Sorted and apart.
  struct Stretch *stretches;
  size_t count, latest;
  // Null, or as many copies of windows as `WINDOWS`, which are emptied when memory moves.
  Window *copies;
} Plane;

// Null if no stretch has all of the span.
const Window *__adjoin_find_span(Plane *plane, uintptr_t start, uintptr_t end);
// May move what is there already.
const Window *__adjoin_make_span(Plane *plane, uintptr_t start, uintptr_t end);
void __adjoin_clear_span(Plane *plane, uintptr_t start, uintptr_t end);
void __adjoin_drop_plane(Plane *plane);

// A plane may also have a bit for each byte of memory. This passes the marked bytes from `*start` on, marks the next
// run of others before `end`, and returns its length.
size_t __adjoin_mark_next_run(Plane *marks, char **start, char *end);
// Moves the ends of a marked span outwards, by a few KiB at most, over other marked bytes.
void __adjoin_widen_marked(Plane *marks, char **start, char **end);
