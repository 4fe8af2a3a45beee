// Schedules for loops and recursions whose tape would pass the budget.
//
// Such a loop hands its remaining iterations to `__adjoin_drive`, which runs them untaped, in segments
// whose tape would be small, and keeps snapshots. The reverse sweep then asks for each segment in turn.
//
// A replay must find all as the first sweep did: memory, errno, the rounding mode and the journal's position.
// And the function may go on once a loop is reversed, as it does in a fused loop, so it must then find all as
// it left it. Loops are reversed latest first, and so each only has to put back what its own replays changed.
#include "checkpoint.h"

#include <stdlib.h>

enum { DEFAULT_BUDGET = 64 << 20, SEGMENTS_IN_BUDGET = 16, FEWEST_SNAPSHOTS = 4 };

// A small budget is mostly spent on the state, and then a few snapshots more save many sweeps.
enum { SMALL_STATE = 1 << 16, SNAPSHOTS_OF_SMALL_STATE = 16 };

typedef struct Segment {
  size_t first_iteration, first_allocation;
} Segment;

// What the compiler knows about a loop.
typedef struct Description {
  Step advance, record;
  size_t input_bytes, state_bytes;
  // One bit for each noted object that the loop changes.
  uint64_t objects;
  // Whether anything reads the loop's memory once it is reversed, and whether the function looks at errno.
  size_t is_seen_later, has_errno;
} Description;

// ADJOIN_TAPE_BUDGET, if it is set, overrules what the program asked for.
NOINLINE void __adjoin_set_budget(Tape *tape, size_t requested) {
  const char *text = getenv("ADJOIN_TAPE_BUDGET");
  tape->budget = requested ? requested : DEFAULT_BUDGET;
  tape->call_limit = SIZE_MAX;
  if (!text || !*text) return;
  char *unit;
  unsigned long long number = strtoull(text, &unit, 10);
  const char *units = "KMGT", *found = *unit ? strchr(units, *unit & ~0x20) : NULL;
  unsigned shift = found ? 10 * (unsigned)(found - units + 1) : 0;
  if (*text < '0' || *text > '9' || !number || unit[found ? 1 : 0] || number > SIZE_MAX / 4 >> shift)
    __adjoin_stop("ADJOIN_TAPE_BUDGET must be a number of bytes above zero, with K, M, G or T if you like, such as 4M");
  tape->budget = (size_t)number << shift;
}

// How far the tape may grow before a loop that starts now should think again.
__attribute__((always_inline)) size_t __adjoin_first_limit(const Tape *tape) {
  return tape->is_advancing ? SIZE_MAX : used_bytes(tape) + tape->budget / SEGMENTS_IN_BUDGET;
}

// How many of `count` segments to pass before the next snapshot, with `spare` more to take, by the
// binomial rule: c snapshots and r sweeps can reverse (c + r)! / (c! r!) segments.
static size_t before_next_snapshot(size_t count, size_t spare) {
  if (count < 2 || !spare) return count - 1;
  double with = 1, without = 1;
  for (double sweeps = 1; with < (double)count; sweeps++) {
    with *= ((double)spare + 1 + sweeps) / sweeps;
    without *= ((double)spare + sweeps) / sweeps;
  }
  return without + 1 < (double)count ? count - (size_t)without : 1;
}

static size_t spare_snapshots(const Loop *loop) {
  size_t most = loop->room / loop->snapshot_bytes;
  size_t fewest = loop->snapshot_bytes <= SMALL_STATE ? SNAPSHOTS_OF_SMALL_STATE : FEWEST_SNAPSHOTS;
  if (most < fewest) most = fewest;
  return most > loop->snapshot_count ? most - loop->snapshot_count : 0;
}

static int advance(Tape *tape, Loop *loop, size_t stop, size_t limit) {
  size_t peak = tape->peak;
  tape->is_advancing = 1;
  int has_ended = loop->advance(loop->inputs, loop->state, stop, limit);
  tape->is_advancing = 0;
  __adjoin_rewind(tape, &loop->mark);
  // Untaped iterations reserve their records, and never touch them.
  tape->peak = peak;
  return has_ended;
}

// `trips` is zero if it is not known. Then snapshots are evenly spaced, and thinned when there are too many.
static void first_sweep(Tape *tape, Loop *loop, size_t trips, size_t segment_bytes) {
  size_t first_iteration = loop->state->iteration, spacing = 1, next_kept = 1;
  bool is_last_kept = true;
  __adjoin_take_snapshot(tape, loop, 0);
  for (size_t segment = 1;; segment++) {
    PUSH(tape, Segment, loop->segments) = (Segment){loop->state->iteration, loop->allocations.count};
    size_t bytes = segment_bytes > loop->snapshot_bytes || segment == 1 ? segment_bytes : loop->snapshot_bytes;
    // With a tiny budget, the list of segments would grow as fast as the tape that it replaces.
    if (bytes < segment * sizeof(Segment)) bytes = segment * sizeof(Segment);
    if (advance(tape, loop, SIZE_MAX, used_bytes(tape) + bytes)) return;
    __adjoin_recycle(loop);
    // The latest boundary always has a snapshot, since the next segment may be the last.
    if (!is_last_kept) __adjoin_drop_snapshot(tape, loop, &loop->snapshots);
    __adjoin_take_snapshot(tape, loop, segment);
    size_t done = loop->state->iteration, spare = spare_snapshots(loop);
    size_t left = trips > done ? (size_t)((double)(trips - done) / (double)(done - first_iteration) * (double)segment) + 1 : 0;
    if (segment == 1 && left) next_kept = before_next_snapshot(left + 1, spare + 1);
    is_last_kept = segment >= next_kept && (spare || !left);
    if (is_last_kept && !left && spare <= loop->snapshot_count / 3) {
      for (Snapshot *kept = loop->snapshots; kept && kept->earlier && kept->earlier->earlier; kept = kept->earlier)
        __adjoin_drop_snapshot(tape, loop, &kept->earlier);
      spacing *= 2;
    }
    if (is_last_kept) next_kept = segment + (left ? before_next_snapshot(left, spare) : spacing);
  }
}

static Loop *take_over(Tape *tape, const Description *description, const void *inputs, const State *state) {
  Loop *loop = __adjoin_grab(tape, sizeof *loop);
  *loop = (Loop){.outer = tape->unreversed, .advance = description->advance, .record = description->record};
  loop->inputs = memcpy(__adjoin_grab(tape, description->input_bytes), inputs, description->input_bytes);
  loop->state_bytes = description->state_bytes;
  loop->state = memcpy(__adjoin_grab(tape, loop->state_bytes), state, loop->state_bytes);
  loop->last_taped_record = state->last_record;
  loop->is_seen_later = description->is_seen_later;
  loop->rounding = __builtin_flt_rounds();
  loop->older_entries = tape->journal.count;
  tape->unreversed = tape->first_sweep = loop;
  for (size_t i = 0; i < tape->objects.count; i++) {
    Range object = ITEMS(Range, tape->objects)[i];
    if (description->objects >> i & 1) __adjoin_add_pieces(tape, object.start, object.end, 0);
  }
  if (description->has_errno) __adjoin_add_pieces(tape, (char *)error_number(), (char *)(error_number() + 1), 0);
  __adjoin_mark(tape, &loop->mark);
  return loop;
}

// Called at the top of an iteration when the tape has passed its limit. Returns the next limit. If
// it takes the loop over, it leaves `state` and memory at the start of the last segment.
NOINLINE size_t __adjoin_drive(Tape *tape, const Description *description, const void *inputs, State *state,
                               size_t first_limit, size_t trips) {
  size_t segment_bytes = tape->budget / SEGMENTS_IN_BUDGET, usable = tape->budget - tape->budget / 8;
  size_t used = held_bytes(tape);
  size_t own = used_bytes(tape) - (first_limit - segment_bytes);
  double to_come = trips > state->iteration ? (double)own / (double)state->iteration * (double)(trips - state->iteration) : 0;
  if (trips ? (double)used + to_come <= (double)usable : used < usable / 2) return used_bytes(tape) + segment_bytes;
  // The last iteration is taped in any case.
  if (trips == state->iteration + 1) return SIZE_MAX;

  Loop *loop = take_over(tape, description, inputs, state);
  // Two segments are on the tape at once. A share of what is left goes to loops that come later.
  size_t taken = used + 2 * segment_bytes;
  loop->room = usable > taken ? (usable - taken) / 4 * 3 : 0;
  first_sweep(tape, loop, trips, segment_bytes);
  tape->first_sweep = NULL;
  __adjoin_forget_touches(tape);
  __adjoin_restore_snapshot(tape, loop);
  memcpy(state, loop->state, loop->state_bytes);
  state->last_record = NULL;
  return SIZE_MAX;
}

static void put_back_range(void *address, size_t saved, size_t bytes) { put_back(address, (const void *)saved, bytes); }

static void keep_piece(Tape *tape, Piece piece) {
  if (piece.is_foreign) return;
  void *saved = memcpy(__adjoin_reserve_object(tape, piece.bytes, 8), piece.address, piece.bytes);
  __adjoin_defer_free(tape, put_back_range, piece.address, (size_t)saved, piece.bytes);
}

// Has the loop's memory put back as it is now when the tape is rewound: after a fused iteration, or at the end.
static void keep_final_memory(Tape *tape, const Loop *loop) {
  for (size_t i = 0; i < loop->runs.count; i++) keep_piece(tape, ITEMS(Piece, loop->runs)[i]);
  for (size_t i = loop->merged; i < loop->pieces.count; i++) keep_piece(tape, ITEMS(Piece, loop->pieces)[i]);
  for (const Piece *read = loop->reads.items, *past = read + loop->reads.count; read < past; read++)
    if (!read->is_foreign && memcmp(read->address, read->initial, read->bytes)) keep_piece(tape, *read);
}

// What the loop has also written is then put right by a snapshot.
static void begin_reversing(Tape *tape, Loop *loop) {
  if (loop->is_seen_later) keep_final_memory(tape, loop);
  loop->is_relocated = __adjoin_relocate(tape, loop);
  for (const Piece *read = loop->reads.items, *past = read + loop->reads.count; read < past; read++)
    put_back(read->address, read->initial, read->bytes);
  __adjoin_mark(tape, &loop->mark);
  loop->is_reversing = true;
  tape->replaying_loops++;
}

// Calls that come next are new ones. If a loop around this one replays, it sets the position itself.
static void finish(Tape *tape, Loop *loop) {
  __adjoin_drop_snapshot(tape, loop, &loop->snapshots);
  tape->journal_position = tape->journal.count = loop->older_entries;
  tape->polls_left = 0;
  tape->unreversed = loop->outer;
  tape->replaying_loops--;
  if (loop->is_relocated) tape->relocations = (List){0};
  __adjoin_give_back_loop(tape, loop);
}

// Returns the mode that it replaces.
static int set_rounding(int mode) {
  int old = __builtin_flt_rounds();
  if (old != mode) set_rounding_mode(mode);
  return old;
}

// Called when the reverse sweep runs out of a loop's records. Tapes the segment before, and returns its last.
NOINLINE void *__adjoin_earlier_segment(Tape *tape) {
  Loop *loop = tape->unreversed;
  Segment *segments = loop->segments.items;
  if (loop->is_reversing) __adjoin_rewind(tape, &loop->mark);
  else begin_reversing(tape, loop);
  size_t reversed = --loop->segments.count;
  while (loop->allocations.count > segments[reversed].first_allocation) {
    Carried *object = ITEMS(Carried *, loop->allocations)[--loop->allocations.count];
    memset((char *)(object + 1) + object->capacity, 0, object->capacity);
  }
  while (loop->snapshots->earlier && loop->snapshots->segment >= reversed) __adjoin_drop_snapshot(tape, loop, &loop->snapshots);
  __adjoin_restore_snapshot(tape, loop);
  void *last_taped = loop->last_taped_record;
  if (!reversed) return finish(tape, loop), last_taped;

  int rounding = set_rounding(loop->rounding);
  for (size_t at = loop->snapshots->segment; at + 1 < reversed;) {
    size_t stop = at + before_next_snapshot(reversed - at, spare_snapshots(loop));
    while (at < stop) advance(tape, loop, segments[++at].first_iteration, SIZE_MAX);
    if (at + 1 < reversed) __adjoin_take_snapshot(tape, loop, at);
  }
  loop->state->last_record = NULL;
  loop->record(loop->inputs, loop->state, segments[reversed].first_iteration, SIZE_MAX);
  set_rounding(rounding);
  return loop->state->last_record;
}

// A recursion is taped until it has taken its share of the budget. Each call that starts after that runs untaped, and
// again when the reverse sweep comes to it, with a smaller share for the calls that it makes.
enum { MOST_NESTED_REPLAYS = 16, MOST_SMALL_CALLS = 256 };

INLINE void __adjoin_enter_recursion(Tape *tape) { tape->call_limit = used_bytes(tape) + tape->budget / 4; }

INLINE int __adjoin_is_call_skipped(const Tape *tape) { return __builtin_expect(used_bytes(tape) > tape->call_limit, 0); }

NOINLINE void __adjoin_skip_call(Tape *tape, const Description *description, const void *inputs, const void *frame) {
  Loop *loop = take_over(tape, description, inputs, &(State){0});
  loop->frame = frame;
  __adjoin_take_snapshot(tape, loop, 0);
  tape->is_advancing = 1;
}

NOINLINE void __adjoin_end_skipped_call(Tape *tape) {
  Loop *loop = tape->first_sweep;
  size_t peak = tape->peak, share = tape->budget / SEGMENTS_IN_BUDGET, spared = used_bytes(tape);
  __adjoin_rewind(tape, &loop->mark);
  tape->peak = peak, tape->is_advancing = 0, tape->first_sweep = NULL;
  __adjoin_forget_touches(tape);
  // A loop over many small calls would spend more on their snapshots than on their tape.
  tape->small_calls = spared - used_bytes(tape) < share / 4 ? tape->small_calls + 1 : 0;
  if (tape->small_calls == MOST_SMALL_CALLS) tape->small_calls = 0, tape->call_limit = used_bytes(tape) + share;
}

INLINE int __adjoin_was_call_skipped(const Tape *tape, const void *frame) {
  return __builtin_expect(tape->unreversed && tape->unreversed->frame == frame, 0);
}

NOINLINE void __adjoin_replay_call(Tape *tape) {
  Loop *loop = tape->unreversed;
  loop->frame = NULL, loop->outer_limit = tape->call_limit;
  begin_reversing(tape, loop);
  __adjoin_restore_snapshot(tape, loop);
  // In a lopsided tree, each replay would only put the rest off again.
  bool is_deep = tape->replaying_loops > MOST_NESTED_REPLAYS;
  tape->call_limit = is_deep ? SIZE_MAX : used_bytes(tape) + tape->budget / SEGMENTS_IN_BUDGET;
  int rounding = set_rounding(loop->rounding);
  loop->record(loop->inputs, loop->state, 0, SIZE_MAX);
  set_rounding(rounding);
}

NOINLINE void __adjoin_end_replayed_call(Tape *tape) {
  Loop *loop = tape->unreversed;
  __adjoin_rewind(tape, &loop->mark);
  __adjoin_restore_snapshot(tape, loop);
  tape->call_limit = loop->outer_limit;
  finish(tape, loop);
}

// For the journal, since a call that is not made again does not set errno again.
NOINLINE int __adjoin_errno(void) { return *error_number(); }
NOINLINE void __adjoin_set_errno(int number) { *error_number() = number; }
