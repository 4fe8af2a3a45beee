// A parallel region inside another.
//
// It gets the threads that OpenMP gives it, but they run one at a time, and all stand for the thread that started
// them: they use its tape, its sites and its turns. A thread's *stint* lasts until it comes to a barrier or has taken
// some turns, as one that spins on a flag does. So the order depends on nothing but the threads' own work, and a replay
// repeats it. The reverse sweep undoes the stints from the last to the first.
#include "team.h"

enum { TURNS_IN_STINT = 64 };
// libomp makes a thread wait if it is this many loops ahead of another.
enum { LOOPS_UNDER_WAY = 7 };

typedef struct Stint {
  const struct Stint *earlier;
  size_t thread, turns;
} Stint;

// What the reverse of a region needs. It lives on the tape.
typedef struct Record {
  size_t threads;
  const Stint *last;
  _Alignas(8) char frames[];
} Record;

// How many barriers a thread has come to, and how many loops libomp has dealt it.
typedef struct Progress {
  size_t barriers, loops;
} Progress;

typedef struct Nest {
  Tape *tape;
  const Task *task;
  Record *record;
  // The most threads that it may get, until the first of them starts.
  size_t threads, turn_depth;
  bool is_taped, is_exact;
  Progress *progress;
  // The present one. In reverse, it counts the turns that are left.
  Stint stint;
  atomic_size_t running;
} Nest;

static void await_stint(Nest *nest, size_t thread) {
  for (unsigned tries = 0; nest->running != thread;) back_off(&tries);
}

static void *frame_of(const Nest *nest, size_t thread) {
  return nest->record ? nest->record->frames + thread * ((nest->task->frame_bytes + 7) & ~(size_t)7) : NULL;
}

// The next stint goes to the next thread that no barrier holds back.
static void hand_on(Nest *nest) {
  size_t next = nest->stint.thread;
  for (size_t step = nest->threads; step--;) {
    size_t thread = (nest->stint.thread + 1 + step) % nest->threads;
    if (nest->progress[thread].barriers <= nest->progress[next].barriers) next = thread;
  }
  if (nest->record) nest->record->last = memcpy(__adjoin_reserve_object(nest->tape, sizeof(Stint), 8), &nest->stint, sizeof(Stint));
  nest->stint = (Stint){nest->record ? nest->record->last : NULL, next, 0};
  nest->running = next;
}

static void hand_back(Nest *nest) {
  if (!nest->stint.earlier) return;
  nest->stint = *nest->stint.earlier;
  nest->running = nest->stint.thread;
}

static void yield(Nest *nest, void (*hand)(Nest *)) {
  size_t thread = nest->stint.thread;
  hand(nest), await_stint(nest, thread);
}

static void begin(Nest *nest, size_t threads) {
  if (nest->is_exact ? threads != nest->threads : threads > nest->threads) __adjoin_stop_resized();
  if (!nest->is_exact) __adjoin_team_remember(nest->tape, threads);
  nest->threads = threads;
  if (!nest->is_taped) return;
  nest->record = __adjoin_reserve_object(nest->tape, sizeof(Record) + threads * ((nest->task->frame_bytes + 7) & ~(size_t)7), 8);
  nest->record->threads = threads;
}

static void run_forward(int *global_number, int *local_number, void *shared) {
  (void)global_number, (void)local_number;
  Nest *nest = shared;
  size_t thread = (size_t)omp_get_thread_num();
  if (!thread) begin(nest, (size_t)omp_get_num_threads());
  await_stint(nest, thread);
  nest->task->run(nest->task->arguments, nest->tape, frame_of(nest, thread));
  nest->progress[thread] = (Progress){SIZE_MAX, SIZE_MAX};
  hand_on(nest);
}

static void run_reverse(int *global_number, int *local_number, void *shared) {
  (void)global_number, (void)local_number;
  Nest *nest = shared;
  size_t thread = (size_t)omp_get_thread_num();
  if ((size_t)omp_get_num_threads() != nest->threads) __adjoin_stop_resized();
  await_stint(nest, thread);
  nest->task->run(nest->task->arguments, nest->tape, frame_of(nest, thread));
  hand_back(nest);
}

static void run_nest(Nest *nest, Outlined run) {
  Member *member = nest->tape->member;
  Nest *outer = member->nest;
  member->nest = nest, nest->turn_depth = member->turn_depth;
  __adjoin_start_threads(nest->threads, nest->is_exact, run, nest);
  member->nest = outer;
}

// `frame` is null if the region is never reversed.
NOINLINE void __adjoin_nest_fork(Tape *tape, const Task *task, void **frame) {
  uint64_t threads = take_requested_threads(tape->member);
  if (omp_get_active_level() >= omp_get_max_active_levels()) threads = 1;
  bool is_replay = __adjoin_team_recall(tape, &threads);
  Progress progress[threads];
  memset(progress, 0, sizeof progress);
  Nest nest = {.tape = tape, .task = task, .threads = threads, .is_taped = frame, .is_exact = is_replay, .progress = progress};
  run_nest(&nest, run_forward);
  if (frame) *frame = nest.record;
}

NOINLINE void __adjoin_nest_undo_fork(Tape *tape, const Task *task, void **frame) {
  Record *record = *frame;
  Nest nest = {.tape = tape, .task = task, .record = record, .threads = record->threads, .is_exact = true};
  nest.stint = *record->last, nest.running = nest.stint.thread;
  run_nest(&nest, run_reverse);
}

NOINLINE void __adjoin_nest_barrier(Tape *tape) {
  Nest *nest = tape->member->nest;
  if (nest->threads == 1) return;
  nest->progress[nest->stint.thread].barriers++;
  yield(nest, hand_on);
}

NOINLINE void __adjoin_nest_undo_barrier(Tape *tape) {
  Nest *nest = tape->member->nest;
  if (nest->threads > 1) yield(nest, hand_back);
}

static bool counts_turn(const Member *member) {
  return member->nest->threads > 1 && member->turn_depth == member->nest->turn_depth;
}

NOINLINE void __adjoin_nest_end_turn(Tape *tape) {
  Nest *nest = tape->member->nest;
  if (counts_turn(tape->member) && ++nest->stint.turns == TURNS_IN_STINT) yield(nest, hand_on);
}

NOINLINE void __adjoin_nest_undo_end_turn(Tape *tape) {
  Nest *nest = tape->member->nest;
  if (!counts_turn(tape->member)) return;
  if (!nest->stint.turns) yield(nest, hand_back);
  nest->stint.turns--;
}

NOINLINE void __adjoin_nest_start_loop(Tape *tape) {
  Nest *nest = tape->member->nest;
  size_t loops = ++nest->progress[nest->stint.thread].loops;
  for (size_t thread = 0; loops >= LOOPS_UNDER_WAY && thread < nest->threads; thread++)
    if (nest->progress[thread].loops <= loops - LOOPS_UNDER_WAY)
      __adjoin_stop("a nested parallel region has seven loops in a row with `nowait` and a dynamic schedule: put a barrier among them");
}

NOINLINE void __adjoin_nest_require_alone(Tape *tape) {
  if (tape->member->nest->threads > 1)
    __adjoin_stop("a nested parallel region takes a lock, or calls code with no body here that may wait for its other "
                  "threads: use `critical`, define that code in this file or declare it pure, or give the region one thread");
}
