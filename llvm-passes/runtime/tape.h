// The state of one running derivative. Generated code holds a pointer to it and nothing else, so
// derivatives may run on several threads at once, and inside each other.
#pragma once
#include "plane.h"

#define NOINLINE __attribute__((noinline))
#define INLINE __attribute__((always_inline))

typedef struct Chunk {
  struct Chunk *next;
  char *end;
  _Alignas(16) char bytes[];
} Chunk;

// A free that waits until the reverse sweep has passed.
typedef struct Deferred {
  struct Deferred *earlier;
  void (*release)(void *, size_t, size_t);
  void *pointer;
  size_t first, second;
} Deferred;

// Heads a shadow.
typedef struct Listed {
  _Alignas(16) struct Listed *next;
  struct Listed **link;
} Listed;

typedef struct SidePage {
  uintptr_t key;
  char *bytes;
} SidePage;

typedef struct Range {
  char *start, *end;
} Range;

// A growing array, in the tape's store.
typedef struct List {
  void *items;
  size_t count, capacity;
} List;

// Heads what a part of the runtime keeps until the derivative ends.
typedef struct Attachment {
  struct Attachment *next;
  const void *key;
  void (*drop)(struct Attachment *);
} Attachment;

// Tape memory is handed out in order and never moved. It is taken back to a mark, or all at once.
typedef struct Tape {
  char *next, *end;
  Chunk *first, *current;
  // Subtracted from `next`, gives the bytes in use.
  uintptr_t origin;
  size_t peak, budget;
  Deferred *deferred;
  // The shadows of globals, one after another.
  char *globals;
  // An open-addressed table of the pages that side.c keeps.
  SidePage *pages;
  size_t page_capacity, page_count;
  // Where side.c keeps floats and doubles instead, unless threads share them, and so nothing may move.
  struct SidePlane *planes;
  bool has_threads;
  // Whether the planes may have a float that is not aligned.
  bool has_odd_floats;
  // Whether the caches that follow the tape are in use.
  bool has_caches;
  // The latest entry of undo_log.c.
  struct Saved *saved;
  // A second tape that is never rewound, and what checkpoint.c keeps there.
  struct Tape *store;
  struct Spare *spares;
  struct Loop *unreversed, *first_sweep;
  int is_advancing, replaying_loops;
  // How far the tape may grow before recursive calls are checkpointed, and how many small ones have been in a row.
  size_t call_limit, small_calls;
  List objects, journal;
  // The windows of relocation.c, while a loop replays in the reverse half of a split derivative.
  List relocations;
  size_t journal_position;
  // What a replay has left of a run of polls, and where the run that may still grow ends.
  size_t polls_left, open_polls;
  // What mpi_call.c has under way.
  struct Exchange *exchange;
  // A thread of a parallel region has a tape of its own. Those hang in a chain from their leader, the request's.
  struct Tape *leader, *helper;
  struct Member *member;
  // Guards what threads share of a leader, and the lists of chunks of its helpers.
  atomic_bool lock;
  // The shadows that forward mode has allocated and not freed.
  struct Listed *listed;
  // What spare_shadows.c has mapped.
  struct SpareRange *spare_shadows;
  Attachment *attachments;
  // Stands in for the derivative of memory that has none.
  _Alignas(16) char nowhere[16];
} Tape;

enum { SITES = 256, MOST_PROTECTED = 128 };

typedef struct Touched {
  Plane bytes;
  Window marks[WINDOWS];
  Range ranges[WINDOWS];
} Touched;

// Follows the tape of a request. Generated code names a *site* in each call, whose entry here holds what that site
// found last. Sites may share entries.
typedef struct Caches {
  Window side[WINDOWS], relocated[WINDOWS];
  // What a checkpointed loop has written, and what it has read.
  Touched touched[2];
  // What will be written again for the caller.
  Plane redone_bytes;
  // What the reverse sweep may load again: sorted, between two empty ranges. Each site knows the nearest below it.
  Range protected[MOST_PROTECTED + 2];
  size_t protected_count, closed_gap;
  unsigned char nearest[SITES];
} Caches;

static inline Caches *caches_of(Tape *tape) { return (Caches *)(tape + 1); }

// For code that fills them.
static inline Caches *use_caches(Tape *tape) { return tape->has_caches = true, caches_of(tape); }

typedef struct Mark {
  Chunk *current;
  char *next;
  uintptr_t origin;
  Deferred *deferred;
} Mark;

// Memory that was only read may be read-only, or shared with other threads.
static inline void put_back(void *address, const void *saved, size_t bytes) {
  if (__builtin_memcmp(address, saved, bytes)) __builtin_memcpy(address, saved, bytes);
}

static inline size_t used_bytes(const Tape *tape) { return (uintptr_t)tape->next - tape->origin; }

static inline size_t held_bytes(const Tape *tape) {
  return used_bytes(tape) + (tape->store ? used_bytes(tape->store) : 0);
}

// There may be more threads than cores.
static inline void back_off(unsigned *tries) {
  if (++*tries > 2000) sched_yield();
}

static inline void acquire_lock(atomic_bool *lock) {
  for (unsigned tries = 0; atomic_exchange_explicit(lock, true, memory_order_acquire);)
    while (atomic_load_explicit(lock, memory_order_relaxed)) back_off(&tries);
}

static inline void release_lock(atomic_bool *lock) { atomic_store_explicit(lock, false, memory_order_release); }

void *__adjoin_reserve_object(Tape *tape, size_t bytes, size_t alignment);
void __adjoin_defer_free(Tape *tape, void (*release)(void *, size_t, size_t), void *pointer, size_t first, size_t second);
void __adjoin_run_deferred(Tape *tape, const Deferred *until, int redoes);
void __adjoin_end(Tape *tape);
void __adjoin_record_peak(size_t bytes);
void __adjoin_profile_records(const Tape *tape, size_t loop, size_t last, size_t size);
void __adjoin_mark(Tape *tape, Mark *mark);
void __adjoin_rewind(Tape *tape, const Mark *mark);
int __adjoin_holds(const Tape *tape, const void *pointer);
_Noreturn void __adjoin_stop(const char *message);
void *__adjoin_zeros(size_t bytes);
// Finds the attachment with a key, or adds one of that size, filled with zeros.
Attachment *__adjoin_attached(Tape *tape, const void *key, size_t bytes, void (*drop)(Attachment *));
void __adjoin_release_stacks(void);
void __adjoin_drop_side_pages(Tape *tape);
void __adjoin_drop_side_planes(Tape *tape);
void __adjoin_forget_touches(Tape *tape);

static inline Tape *new_tape(void) { return __adjoin_zeros(sizeof(Tape) + sizeof(Caches)); }
