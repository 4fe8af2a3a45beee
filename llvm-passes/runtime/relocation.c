// Between the halves of a split derivative, the caller may change or free its memory. So a loop that is replayed in
// the reverse half runs on a copy, and adds a *relocation* to each address that is the caller's.
#include <stdlib.h>

#include "checkpoint.h"

// A copy is as aligned as its original, up to this.
enum { ALIGNMENT = 64 };

NOINLINE intptr_t __adjoin_find_relocation(Tape *tape, size_t site, uintptr_t address) {
  const Window *windows = tape->relocations.items;
  for (size_t low = 0, high = tape->relocations.count; low < high;) {
    size_t middle = (low + high) / 2;
    if (address < windows[middle].start) high = middle;
    else if (address >= windows[middle].end) low = middle + 1;
    else return (intptr_t)(use_caches(tape)->relocated[site] = windows[middle]).distance;
  }
  __adjoin_stop("a loop of this split derivative uses thread-local memory, so its halves must run on one thread");
}

// It holds for all the addresses of one touch.
INLINE intptr_t __adjoin_relocation(Tape *tape, size_t site, const char *address, size_t bytes) {
  if (!tape->relocations.count || !bytes) return 0;
  const Window *window = &caches_of(tape)->relocated[site];
  if (__builtin_expect((uintptr_t)address >= window->start && (uintptr_t)address < window->end, 1)) return (intptr_t)window->distance;
  return __adjoin_find_relocation(tape, site, (uintptr_t)address);
}

static size_t collect_foreign(List pieces, Piece *into) {
  size_t count = 0;
  for (size_t i = 0; i < pieces.count; i++)
    if (ITEMS(Piece, pieces)[i].is_foreign) into[count++] = ITEMS(Piece, pieces)[i];
  return count;
}

static List windows_over(Tape *tape, const Loop *loop) {
  Piece *sorted = __adjoin_zeros((loop->pieces.count + loop->reads.count + 1) * sizeof *sorted);
  size_t count = collect_foreign(loop->pieces, sorted);
  count += collect_foreign(loop->reads, sorted + count);
  qsort(sorted, count, sizeof *sorted, __adjoin_by_address);
  List windows = {0};
  for (size_t i = 0; i < count; i++) {
    uintptr_t start = (uintptr_t)sorted[i].address, end = start + sorted[i].bytes;
    Window *last = windows.count ? &ITEMS(Window, windows)[windows.count - 1] : NULL;
    if (!last || start > last->end + loop->widest_step + ALIGNMENT) PUSH(tape, Window, windows) = (Window){start, end};
    else if (end > last->end) last->end = end;
  }
  free(sorted);
  return windows;
}

static void move_foreign(Tape *tape, List pieces) {
  for (Piece *piece = pieces.items, *past = piece + pieces.count; piece < past; piece++)
    if (piece->is_foreign) piece->address += __adjoin_relocation(tape, 0, piece->address, piece->bytes);
}

// The copy is filled when the loop's pieces are put back.
NOINLINE bool __adjoin_relocate(Tape *tape, Loop *loop) {
  List windows = windows_over(tape, loop);
  if (!windows.count) return false;
  for (Window *window = windows.items, *past = window + windows.count; window < past; window++) {
    uintptr_t aligned = window->start / ALIGNMENT * ALIGNMENT;
    window->distance = (uintptr_t)__adjoin_reserve_object(store_of(tape), window->end - aligned, ALIGNMENT) - aligned;
  }
  tape->relocations = windows;
  memset(caches_of(tape)->relocated, 0, sizeof caches_of(tape)->relocated);
  move_foreign(tape, loop->pieces), move_foreign(tape, loop->runs), move_foreign(tape, loop->reads);
  return true;
}
