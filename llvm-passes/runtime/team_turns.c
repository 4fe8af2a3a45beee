// What the threads of a region do one at a time.
//
// A critical section, an atomic operation or the last step of a reduction is a *turn*. The reverse sweep takes
// the turns in the opposite order, and the replay of a checkpointed loop in the same order.
#include "team.h"

NOINLINE _Noreturn void __adjoin_stop_diverged(void) {
  __adjoin_stop("a parallel region took another course when it was run again: it has a data race, or needs a larger tape budget");
}

// Whether the journal names this thread next. The caller holds the lock.
static bool is_next(Member *member) {
  Team *team = member->team;
  Tape *leader = team->leader;
  if (leader->journal_position >= team->journal_end) __adjoin_stop_diverged();
  uint64_t next = ITEMS(uint64_t, leader->journal)[leader->journal_position];
  if (next == member->number) return leader->journal_position++, true;
  if (next >= team->region->threads || team->region->shares[next].arrivals > member->share->arrivals) __adjoin_stop_diverged();
  return false;
}

static void remember(Tape *leader, uint64_t entry) {
  if (!leader->first_sweep) return;
  acquire_lock(&leader->lock);
  __adjoin_remember(leader, entry);
  release_lock(&leader->lock);
}

// False if the thread has the turn already.
static bool take_turn(Member *member) {
  Team *team = member->team;
  if (member->turn_depth++) return false;
  acquire_lock(&team->turn_lock);
  for (unsigned tries = 0; team->is_replay && !is_next(member); acquire_lock(&team->turn_lock))
    release_lock(&team->turn_lock), back_off(&tries);
  if (!team->is_replay) remember(team->leader, member->number);
  return true;
}

NOINLINE void __adjoin_team_enter(Tape *tape) {
  Member *member = tape->member;
  if (!tape->leader || !take_turn(member) || !member->team->is_taped) return;
  Turn *turn = __adjoin_reserve_object(tape, sizeof *turn, 8);
  *turn = (Turn){member->share->turn, member->team->clock++};
  member->share->turn = turn;
}

static void end_turn(Member *member) {
  if (!--member->turn_depth) release_lock(&member->team->turn_lock);
}

NOINLINE void __adjoin_team_leave(Tape *tape) {
  if (!tape->leader) return;
  end_turn(tape->member);
  if (tape->member->nest) __adjoin_nest_end_turn(tape);
}

NOINLINE void __adjoin_team_undo_leave(Tape *tape) {
  Member *member = tape->member;
  if (!tape->leader) return;
  if (member->nest) __adjoin_nest_undo_end_turn(tape);
  if (member->turn_depth++) return;
  Team *team = member->team;
  if (team->task->is_exclusive) release_lock(&team->baton);
  for (unsigned tries = 0; team->clock != member->turn->number + 1;) back_off(&tries);
  if (team->task->is_exclusive) acquire_lock(&team->baton);
}

NOINLINE void __adjoin_team_undo_enter(Tape *tape) {
  Member *member = tape->member;
  if (!tape->leader || --member->turn_depth) return;
  member->team->clock = member->turn->number;
  member->turn = member->turn->earlier;
}

// An empty turn, on each side of a call that may hold a barrier or a lock. If that call makes one thread's work come
// before another's, their turns are in the same order.
NOINLINE void __adjoin_team_pass(Tape *tape) {
  if (tape->leader && tape->member->nest) __adjoin_nest_require_alone(tape);
  __adjoin_team_enter(tape), __adjoin_team_leave(tape);
}

NOINLINE void __adjoin_team_undo_pass(Tape *tape) { __adjoin_team_undo_leave(tape), __adjoin_team_undo_enter(tape); }

// The result of a call that must not be made twice goes into the journal in a turn. The call itself is made outside
// it, since it may wait for another thread.
NOINLINE int __adjoin_team_recall(Tape *tape, uint64_t *result) {
  Team *team = tape->member->team;
  if (!team->is_replay) return 0;
  take_turn(tape->member);
  if (team->leader->journal_position >= team->journal_end) __adjoin_stop_diverged();
  __adjoin_recall(team->leader, result);
  end_turn(tape->member);
  return 1;
}

NOINLINE void __adjoin_team_remember(Tape *tape, uint64_t result) {
  if (!tape->leader->first_sweep) return;
  take_turn(tape->member);
  remember(tape->leader, result);
  end_turn(tape->member);
}

// The first thread to reach some bytes saves them, before it or any other changes them.
NOINLINE void __adjoin_team_touch_elements(Tape *tape, size_t site, char *low, char *high, intptr_t step, size_t bytes,
                                           unsigned flags) {
  if (tape->first_sweep) return __adjoin_touch_elements(tape, site, low, high, step, bytes, flags);
  // A thread has one list of what it has touched, so its reads count as writes.
  flags &= ~(unsigned)ONLY_READ;
  Tape *leader = tape->leader;
  Member *member = tape->member;
  if (!leader->first_sweep || !low || low == high) return;
  for (Range *known = member->touched; known < member->touched + TOUCHED; known++)
    if (low >= known->start && high <= known->end) return;
  acquire_lock(&leader->lock);
  if (!__adjoin_add_pieces(leader, low, high, flags))
    __adjoin_widen_marked(&caches_of(leader)->touched[0].bytes, &low, &high);
  release_lock(&leader->lock);
  member->touched[member->next_touched++ % TOUCHED] = (Range){low, high};
}

NOINLINE void __adjoin_team_touch_value(Tape *tape, size_t site, char *address, size_t bytes, unsigned flags) {
  if (tape->first_sweep) return __adjoin_touch_value(tape, site, address, bytes, flags);
  __adjoin_team_touch_elements(tape, site, address, address + bytes, 0, bytes, flags);
}

NOINLINE void __adjoin_team_profile_records(Tape *tape, size_t loop, size_t last, size_t size) {
  acquire_lock(&tape->leader->lock);
  __adjoin_profile_records(tape->leader, loop, last, size);
  release_lock(&tape->leader->lock);
}

NOINLINE void __adjoin_team_lock(Tape *tape) { acquire_lock(&tape->leader->lock); }
NOINLINE void __adjoin_team_unlock(Tape *tape) { release_lock(&tape->leader->lock); }
