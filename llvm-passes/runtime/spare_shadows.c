// A user's rule expects a shadow for every pointer, and nothing says how long a constant array is. So such an
// argument gets a vast range of address space, of which only the pages that the rule touches become memory.
//
// Each parameter of each rule has its own. So an input's tangents stay zero, and its adjoints are never read.
#include "tape.h"

#include <string.h>

// An address maps into the second quarter of a range, which leaves room on both sides.
static const size_t QUARTER = (size_t)1 << 34;

typedef struct SpareRange {
  struct SpareRange *next;
  size_t key;
  char *start;
} SpareRange;

// A field that a rule reads from a shadow. A size of zero means a pointer.
typedef struct {
  int64_t offset, bytes;
} Field;

static void release(void *tape, size_t range, size_t unused) {
  release_pages(((SpareRange *)range)->start, 4 * QUARTER);
  ((Tape *)tape)->spare_shadows = NULL;
}

static char *range_for(Tape *tape, size_t key) {
  for (SpareRange *range = tape->spare_shadows; range; range = range->next)
    if (range->key == key) return range->start + QUARTER;
  char *start = reserve_pages(4 * QUARTER);
  if (!start) __adjoin_stop("there is no address space for the shadow of a rule's constant argument: give it a shadow");
  SpareRange *range = __adjoin_reserve_object(tape, sizeof *range, 8);
  *range = (SpareRange){tape->spare_shadows, key, start};
  tape->spare_shadows = range;
  __adjoin_defer_free(tape, release, tape, (size_t)range, 0);
  return start + QUARTER;
}

// The shadow if there is one, and otherwise a stand-in. `count` is negative if none can be made.
NOINLINE void *__adjoin_spare_shadow(Tape *tape, char *shadow, char *primal, size_t key, const char *fields,
                                     int64_t count) {
  if (shadow != primal || !primal) return shadow;
  if (count < 0) __adjoin_stop("a rule follows pointers through a constant argument: give that argument a shadow");
  if (!count) return range_for(tape, 2 * key);
  char *spare = range_for(tape, 2 * key) + (uintptr_t)primal % QUARTER;
  uintptr_t first = 0;
  for (Field field; count--; fields += sizeof field) {
    memcpy(&field, fields, sizeof field);
    memcpy(spare + field.offset, primal + field.offset, field.bytes ? field.bytes : sizeof first);
    uintptr_t *pointer = (uintptr_t *)(spare + field.offset);
    if (field.bytes || !*pointer) continue;
    // Pointers to the two ends of an array stay as far apart.
    if (!first || *pointer - first + QUARTER > 2 * QUARTER) first = *pointer;
    *pointer = (uintptr_t)range_for(tape, 2 * key + 1) + first % QUARTER + (*pointer - first);
  }
  return spare;
}
