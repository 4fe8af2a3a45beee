// What checkpoint.c, touch.c, snapshot.c and relocation.c share.
#pragma once
#include <stdbool.h>
#include <string.h>

#include "tape.h"

// The header phis of a loop. The rest of them follow these two.
typedef struct State {
  size_t iteration;
  void *last_record;
} State;

// Runs iterations until the given one is next, or the tape passes the limit. True if the loop ended.
typedef int (*Step)(const void *inputs, State *state, size_t stop, size_t limit);

// Bytes that the loop may need put back, and what they held before it first reached them.
typedef struct Piece {
  char *address, *initial;
  size_t bytes;
  bool is_foreign;
} Piece;

// The flags of a touch. *Foreign* memory is the caller's, in a split derivative, and may be gone by a replay.
enum { ONLY_READ = 1, SHADOW = 2, FOREIGN = 4 };

// Heads an object that outlives its iteration. Its data follows, and then its shadow.
typedef struct Carried {
  _Alignas(64) size_t capacity;
  struct Carried *next;
  size_t pool;
  bool is_live;
} Carried;

typedef struct Snapshot {
  struct Snapshot *earlier;
  size_t segment, journal_position, polls_left, pieces, carried;
  _Alignas(16) char bytes[];
} Snapshot;

typedef struct Loop {
  struct Loop *outer;
  Step advance, record;
  void *inputs, *last_taped_record;
  State *state;
  size_t state_bytes;
  bool is_seen_later, is_reversing, is_relocated;
  int rounding;
  // For a call, which is a loop of one iteration: its frame until it is replayed, and then the limit to go back to.
  const void *frame;
  size_t outer_limit;
  // How long the journal was when the loop was taken over.
  size_t older_entries;
  // The tape is rewound to here after each segment.
  Mark mark;
  List segments;
  // Latest first.
  Snapshot *snapshots;
  size_t snapshot_count, snapshot_bytes, room;
  // The runs are the first `merged` pieces, sorted and joined. A snapshot holds those, and then the later pieces.
  List pieces, runs;
  size_t merged, frozen;
  // Pieces that later code may change. They are put back once, and are in no snapshot.
  List reads;
  // The blocks that hold what the pieces were at first, and the room in the last.
  List blocks;
  Range spare;
  // The longest step between the elements of one touch.
  size_t widest_step;
  List slabs, carried, allocations;
  char *slab_next;
  // Carried objects that were freed in this segment, and before it.
  Carried *dying;
  List pools;
} Loop;

#define ITEMS(type, list) ((type *)(list).items)
#define PUSH(tape, type, list) (*(type *)__adjoin_push(tape, &(list), sizeof(type)))

static inline Tape *store_of(Tape *tape) {
  if (!tape->store) tape->store = __adjoin_zeros(sizeof(Tape));
  return tape->store;
}

void *__adjoin_grab(Tape *tape, size_t bytes);
// Gives all that a finished loop has back to the store, but for the objects that it carried.
void __adjoin_give_back_loop(Tape *tape, Loop *loop);
void *__adjoin_push(Tape *tape, List *list, size_t size);
// Says whether any byte was new.
bool __adjoin_add_pieces(Tape *tape, char *start, char *end, unsigned flags);
void __adjoin_touch_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes, unsigned flags);
void __adjoin_touch_value(Tape *tape, size_t site, char *address, size_t bytes, unsigned flags);
// Says whether the loop has foreign pieces.
bool __adjoin_relocate(Tape *tape, Loop *loop);
intptr_t __adjoin_relocation(Tape *tape, size_t site, const char *address, size_t bytes);
int __adjoin_by_address(const void *first, const void *second);
void __adjoin_merge_pieces(Tape *tape, Loop *loop);
bool __adjoin_is_carried_by(const Loop *loop, const char *address);
void __adjoin_take_snapshot(Tape *tape, Loop *loop, size_t segment);
void __adjoin_drop_snapshot(Tape *tape, Loop *loop, Snapshot **link);
void __adjoin_restore_snapshot(Tape *tape, Loop *loop);
void __adjoin_recycle(Loop *loop);
int __adjoin_recall(Tape *tape, uint64_t *result);
void __adjoin_remember(Tape *tape, uint64_t result);
