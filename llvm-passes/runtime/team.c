// Starts the threads of a region, in either direction, and passes their barriers.
#include "team.h"

static const Location unknown = {0, 2, 0, 22, ";unknown;unknown;0;0;;"};

// A region that runs again needs as many threads as it had, whatever the program has set since.
NOINLINE void __adjoin_start_threads(size_t threads, bool is_exact, Outlined run, void *shared) {
  bool is_dynamic = is_exact && omp_get_dynamic();
  int most_levels = is_exact && threads > 1 ? omp_get_max_active_levels() : -1;
  bool is_too_deep = most_levels >= 0 && omp_get_active_level() >= most_levels;
  if (is_dynamic) omp_set_dynamic(0);
  if (is_too_deep) omp_set_max_active_levels(omp_get_active_level() + 1);
  __kmpc_push_num_threads(&unknown, __kmpc_global_thread_num(&unknown), (int)threads);
  __kmpc_fork_call(&unknown, 1, run, shared);
  if (is_too_deep) omp_set_max_active_levels(most_levels);
  if (is_dynamic) omp_set_dynamic(1);
}

NOINLINE _Noreturn void __adjoin_stop_resized(void) {
  __adjoin_stop("a parallel region must run again, and OpenMP gave it another number of threads than before");
}

static void join(Team *team, size_t number) {
  Share *share = &team->region->shares[number];
  Tape *tape = share->tape, *leader = team->leader;
  Member *member = member_of(tape);
  if (!member->sites) {
    size_t bytes = team->site_count * sizeof(Site);
    member->sites = memset(__adjoin_grab(tape, bytes), 0, bytes);
  }
  member->team = team, member->share = share, member->number = number;
  memset(member->touched, 0, sizeof member->touched);
  tape->globals = leader->globals, tape->is_advancing = leader->is_advancing;
  tape->budget = leader->budget / (size_t)omp_get_num_threads();
  __adjoin_mark(tape, &share->mark);
}

static void run_forward(Team *team, Tape *tape) {
  Member *member = tape->member;
  if (team->is_taped) member->share->frame = __adjoin_reserve_object(tape, team->task->frame_bytes, 8);
  __adjoin_begin_phase(member);
  team->task->run(team->task->arguments, tape, member->share->frame);
  __adjoin_end_phase(tape);
}

static void run_reverse(Team *team, Tape *tape) {
  Member *member = tape->member;
  const Share *shares = team->forward->shares;
  const Phase *phases[team->forward->threads];
  for (size_t i = 0; i < team->forward->threads; i++) phases[i] = shares[i].phase;
  member->phases = phases, member->turn = shares[member->number].turn;
  __adjoin_begin_reverse_phase(tape);
  team->task->run(team->task->arguments, tape, shares[member->number].frame);
  __adjoin_end_reverse_phase(tape);
}

static void run_thread(int *global_number, int *local_number, void *shared) {
  (void)global_number, (void)local_number;
  Team *team = shared;
  size_t number = (size_t)omp_get_thread_num(), threads = (size_t)omp_get_num_threads();
  if (threads != team->region->threads && (team->forward || team->is_replay || threads > team->region->threads))
    __adjoin_stop_resized();
  join(team, number);
  Share *share = &team->region->shares[number];
  Tape *tape = share->tape;
  size_t before = held_bytes(tape);
  team->forward ? run_reverse(team, tape) : run_forward(team, tape);
  atomic_store(&share->arrivals, SIZE_MAX);
  share->bytes = held_bytes(tape) - before;
  share->latest = share->earliest = tape->deferred, tape->deferred = NULL;
  while (share->earliest && share->earliest->earlier) share->earliest = share->earliest->earlier;
}

static void rewind_threads(void *pointer, size_t first, size_t second) {
  Region *region = pointer;
  (void)first, (void)second;
  for (size_t i = 0; i < region->threads; i++) __adjoin_rewind(region->shares[i].tape, &region->shares[i].mark);
}

static Tape *helper(Tape *leader, size_t number) {
  List *helpers = &member_of(leader)->helpers;
  if (number == helpers->count) {
    Tape *previous = number ? ITEMS(Tape *, *helpers)[number - 1] : leader;
    if (!previous->helper) previous->helper = new_tape();
    previous->helper->leader = leader;
    PUSH(leader, Tape *, *helpers) = previous->helper;
  }
  return ITEMS(Tape *, *helpers)[number];
}

// Afterwards the threads' tapes count as part of the leader's, and are rewound with it. Returns their bytes.
static size_t run_team(Team *team, size_t threads) {
  Tape *leader = team->leader;
  Region *region = team->region = __adjoin_reserve_object(leader, sizeof(Region) + threads * sizeof(Share), _Alignof(Share));
  region->threads = threads;
  for (size_t i = 0; i < threads; i++) region->shares[i] = (Share){.tape = helper(leader, i)};
  team->site_count = strlen(team->task->sites);

  __adjoin_start_threads(threads, team->forward || team->is_replay, run_thread, team);

  while (!region->shares[region->threads - 1].arrivals) region->threads--;
  region->turns = team->clock;
  __adjoin_defer_free(leader, rewind_threads, region, 0, 0);
  size_t bytes = 0;
  for (Share *share = region->shares; share < region->shares + region->threads; share++) {
    if (share->latest) share->earliest->earlier = leader->deferred, leader->deferred = share->latest;
    bytes += share->bytes;
  }
  leader->origin -= bytes;
  return bytes;
}

// Zero changes nothing.
NOINLINE void __adjoin_team_request(Tape *tape, int threads) {
  if (threads > 0) member_of(tape)->requested_threads = (size_t)threads;
}

// `frame` is null if the region is never reversed. Otherwise its first word gets the record of this run.
NOINLINE void __adjoin_fork(Tape *tape, const Task *task, Region **frame) {
  if (tape->leader) return __adjoin_nest_fork(tape, task, (void **)frame);
  uint64_t threads = take_requested_threads(member_of(tape)), end = 0;
  Team team = {.task = task, .leader = tape, .is_taped = frame != NULL, .is_replay = __adjoin_recall(tape, &threads)};
  if (team.is_replay) __adjoin_recall(tape, &end), team.journal_end = end;
  else __adjoin_remember(tape, 0), __adjoin_remember(tape, 0);
  size_t start = tape->journal_position;

  Mark mark;
  __adjoin_mark(tape, &mark);
  size_t bytes = run_team(&team, threads);
  if (team.is_replay && tape->journal_position != end) __adjoin_stop_diverged();
  if (!team.is_replay && tape->first_sweep) {
    ITEMS(uint64_t, tape->journal)[start - 2] = team.region->threads;
    ITEMS(uint64_t, tape->journal)[start - 1] = tape->journal_position;
  }
  if (frame) *frame = team.region;
  else if (!bytes) __adjoin_rewind(tape, &mark);
}

NOINLINE void __adjoin_undo_fork(Tape *tape, const Task *task, Region **frame) {
  if (tape->leader) return __adjoin_nest_undo_fork(tape, task, (void **)frame);
  Team team = {.task = task, .leader = tape, .forward = *frame, .clock = (*frame)->turns};
  Mark mark;
  __adjoin_mark(tape, &mark);
  if (!run_team(&team, team.forward->threads)) __adjoin_rewind(tape, &mark);
}

NOINLINE void __adjoin_team_require(Tape *tape) {
  if (!tape->leader && omp_get_num_threads() > 1)
    __adjoin_stop("a differentiated function waits for threads that it did not start: put the parallel region inside it");
}

NOINLINE void __adjoin_team_barrier(Tape *tape) {
  __adjoin_team_require(tape);
  if (!tape->leader) return;
  if (tape->member->nest) return __adjoin_nest_barrier(tape);
  __adjoin_end_phase(tape);
  __adjoin_begin_phase(tape->member);
  atomic_fetch_add(&tape->member->share->arrivals, 1);
  __kmpc_barrier(&unknown, __kmpc_global_thread_num(&unknown));
}

NOINLINE void __adjoin_team_undo_barrier(Tape *tape) {
  Member *member = tape->member;
  if (!tape->leader) return;
  if (member->nest) return __adjoin_nest_undo_barrier(tape);
  __adjoin_end_reverse_phase(tape);
  __kmpc_barrier(&unknown, __kmpc_global_thread_num(&unknown));
  for (size_t i = 0; i < member->team->forward->threads; i++) member->phases[i] = member->phases[i]->earlier;
  __adjoin_begin_reverse_phase(tape);
}

// Generated code hands libomp these cells in place of its own variables, which then stay plain values.
__attribute__((always_inline)) void *__adjoin_team_put(Tape *tape, size_t index, uint64_t value) {
  uint64_t *cell = &member_of(tape)->bounds[index];
  return *cell = value, cell;
}

__attribute__((always_inline)) uint64_t __adjoin_team_get(Tape *tape, size_t index) { return tape->member->bounds[index]; }

enum { CHUNKS_IN_TURN = 33, ONE_CHUNK_EACH, DYNAMIC, GUIDED, AT_RUN_TIME, AUTOMATIC, MODIFIERS = 3 << 29 };
// For a loop that is also `simd`.
enum { VECTORS_AT_RUN_TIME = 47 };

// What `schedule(runtime)` stands for, with the chunk in the upper half. The program may have changed it by a replay.
static uint64_t chosen_schedule(Tape *tape) {
  enum { SET_STATIC = 1, SET_DYNAMIC, SET_GUIDED, SET_KIND = 0x7fffffff };
  uint64_t chosen;
  if (__adjoin_team_recall(tape, &chosen)) return chosen;
  unsigned kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  switch (kind & SET_KIND) {
    case SET_STATIC: kind = chunk > 0 ? CHUNKS_IN_TURN : ONE_CHUNK_EACH; break;
    case SET_DYNAMIC: kind = DYNAMIC; break;
    case SET_GUIDED: kind = GUIDED; break;
    default: kind = AUTOMATIC;
  }
  chosen = kind | (uint64_t)(chunk > 0 ? chunk : 1) << 32;
  __adjoin_team_remember(tape, chosen);
  return chosen;
}

// A loop that will be run again gets a static schedule that its own allows, so that each thread has the same chunks
// each time. The size of a chunk comes and goes in the first cell.
NOINLINE int __adjoin_team_schedule(Tape *tape, int schedule) {
  if (!tape->leader) return schedule;
  if (tape->member->nest) __adjoin_nest_start_loop(tape);
  if (!runs_repeatedly(tape)) return schedule;
  uint64_t *chunk = &tape->member->bounds[0];
  int kind = schedule & ~MODIFIERS;
  if (kind == AT_RUN_TIME || kind == VECTORS_AT_RUN_TIME) {
    uint64_t chosen = chosen_schedule(tape);
    kind = (int)(uint32_t)chosen, *chunk = chosen >> 32;
  }
  return kind == DYNAMIC || kind == CHUNKS_IN_TURN || (kind == GUIDED && *chunk > 1) ? CHUNKS_IN_TURN : ONE_CHUNK_EACH;
}
