// A parallel region of a derivative, on LLVM's libomp. Each thread has a tape of its own, whose *leader* is the
// tape of the request. The threads' barriers cut the region into *phases*.
#pragma once
#include "checkpoint.h"
#include "libomp.h"

// Accesses to shared derivatives, by instructions whose addresses move together.
typedef struct Use {
  size_t site;
  Range reach;
  size_t bytes;
  // If there are any: sorted parts of `reach`, outside which nothing was used.
  const Range *runs;
  size_t run_count;
} Use;

// What one thread did in one phase.
typedef struct Phase {
  const struct Phase *earlier;
  size_t count;
  Use uses[];
} Phase;

// A thread's state for one of the compiler's sites.
typedef struct Site {
  // The forward sweep gathers these. Where threads get several chunks, it also lists the runs of addresses.
  Range reach, run;
  size_t bytes, bytes_in_runs;
  List runs;
  Tape *tape;
  // In reverse: what no other thread uses, and what has a private copy at `distance`.
  Range own, copied;
  intptr_t distance;
  // The copy is still zero between these.
  Range clean;
} Site;

// One time that a thread ran alone.
typedef struct Turn {
  const struct Turn *earlier;
  size_t number;
} Turn;

// What a thread leaves behind it.
typedef struct Share {
  _Alignas(64) Tape *tape;
  Mark mark;
  void *frame;
  const Phase *phase;
  const Turn *turn;
  size_t bytes;
  Deferred *latest, *earliest;
  // While a replay waits for this thread: how many barriers it has come to, the region's end included.
  atomic_size_t arrivals;
} Share;

// One run of a region, in either direction. It lives on the leader's tape.
typedef struct Region {
  size_t threads, turns;
  Share shares[];
} Region;

// What the compiler knows about a region.
typedef struct Task {
  void (*run)(void *arguments, Tape *tape, void *frame);
  void *arguments;
  // A letter for each site. Mirrors `Usage` in the engine.
  const char *sites;
  size_t frame_bytes;
  // Whether the reverse must run one thread at a time.
  size_t is_exclusive;
} Task;

typedef struct Team {
  const Task *task;
  Tape *leader;
  Region *region;
  // The run that is being reversed, if any.
  const Region *forward;
  size_t site_count, journal_end;
  bool is_taped, is_replay;
  _Alignas(64) atomic_bool turn_lock, baton;
  atomic_size_t clock;
} Team;

enum { BOUNDS = 4, TOUCHED = 8 };

typedef struct Member {
  Team *team;
  Share *share;
  // Turns may be inside others.
  size_t number, turn_depth;
  // The innermost of the regions that this thread has started in turn.
  struct Nest *nest;
  // In reverse: each thread's record of this phase, and this thread's next turn.
  const Phase **phases;
  const Turn *turn;
  Site *sites;
  char *copies;
  size_t copy_capacity;
  // Where libomp reads and writes the bounds of a loop.
  uint64_t bounds[BOUNDS];
  // Ranges that the leader's snapshot is known to hold.
  Range touched[TOUCHED];
  size_t next_touched;
  // For the next region that it starts.
  size_t requested_threads;
  // For the leader.
  List helpers;
} Member;

static inline Member *member_of(Tape *tape) {
  return tape->member ? tape->member : (tape->member = memset(__adjoin_grab(tape, sizeof(Member)), 0, sizeof(Member)));
}

// Whether this thread's work belongs to a checkpointed loop, and so must take the same course each time.
static inline bool runs_repeatedly(const Tape *tape) { return tape->leader->first_sweep || tape->member->team->is_replay; }

static inline size_t take_requested_threads(Member *member) {
  size_t threads = member->requested_threads ? member->requested_threads : (size_t)omp_get_max_threads();
  member->requested_threads = 0;
  return threads;
}

void __adjoin_start_threads(size_t threads, bool is_exact, Outlined run, void *shared);
_Noreturn void __adjoin_stop_resized(void);

void __adjoin_nest_fork(Tape *tape, const Task *task, void **frame);
void __adjoin_nest_undo_fork(Tape *tape, const Task *task, void **frame);
void __adjoin_nest_barrier(Tape *tape);
void __adjoin_nest_undo_barrier(Tape *tape);
void __adjoin_nest_end_turn(Tape *tape);
void __adjoin_nest_undo_end_turn(Tape *tape);
void __adjoin_nest_start_loop(Tape *tape);
void __adjoin_nest_require_alone(Tape *tape);

int __adjoin_team_recall(Tape *tape, uint64_t *result);
void __adjoin_team_remember(Tape *tape, uint64_t result);
void __adjoin_begin_phase(Member *member);
void __adjoin_end_phase(Tape *tape);
void __adjoin_begin_reverse_phase(Tape *tape);
void __adjoin_end_reverse_phase(Tape *tape);
_Noreturn void __adjoin_stop_diverged(void);
