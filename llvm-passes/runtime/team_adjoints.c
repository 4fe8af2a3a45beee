// Lets threads add to shared adjoints without a race.
//
// The forward sweep notes the addresses that each thread uses in each phase. In reverse, a thread adds in place
// where no other has been. Elsewhere it adds to a private copy, which is merged at the end of the phase, or else
// atomically. A copy will not do where a store's reverse reads the sum in the same phase.
#include "team.h"

#include <stdlib.h>

// Mirrors `ATOMIC` in the engine. No copy is at an odd distance.
enum { ATOMIC = 1 };
// A copy must be small, and be used often enough to pay for its merging.
enum { LARGEST_COPY = 4 << 20, MERGED_FOR_EACH_USE = 8, LINE = 64 };
// How many runs may be shorter than a line. Threads that share lines gain nothing by adding in place.
enum { SHORT_RUNS = 8 };

static const Range nothing = {(char *)UINTPTR_MAX, NULL}, everything = {NULL, (char *)UINTPTR_MAX};

static size_t size_of(Range range) { return (size_t)(range.end - range.start); }
static bool overlap(Range a, Range b) { return a.start < b.end && b.start < a.end; }
static bool covers(Range a, Range b) { return a.start <= b.start && b.end <= a.end; }

static Range hull(Range a, Range b) {
  return (Range){a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end};
}

INLINE Site *__adjoin_team_sites(Tape *tape) { return tape->member->sites; }

INLINE void __adjoin_team_note(Site *sites, size_t site, char *start, char *end) {
  sites[site].reach = hull(sites[site].reach, (Range){start, end});
  sites[site].bytes += (size_t)(end - start);
}

// Stops listing runs that are short, or that go over the same addresses again.
NOINLINE static void end_run(Site *site) {
  if (!site->run.end || site->run.end == everything.end) return;
  PUSH(site->tape, Range, site->runs) = site->run;
  site->bytes_in_runs += size_of(site->run);
  bool is_useful = site->bytes_in_runs <= size_of(site->reach) && site->runs.count <= SHORT_RUNS + site->bytes_in_runs / LINE;
  site->run = is_useful ? nothing : everything;
  if (!is_useful) site->runs.count = 0;
}

INLINE void __adjoin_team_note_run(Site *sites, size_t index, char *start, char *end) {
  Site *site = &sites[index];
  if ((uintptr_t)start - LINE > (uintptr_t)site->run.end || (uintptr_t)end + LINE < (uintptr_t)site->run.start) end_run(site);
  site->run = hull(site->run, (Range){start, end});
  __adjoin_team_note(sites, index, start, end);
}

NOINLINE void __adjoin_begin_phase(Member *member) {
  for (Site *site = member->sites; site < member->sites + member->team->site_count; site++)
    site->reach = site->run = nothing, site->bytes = site->bytes_in_runs = site->runs.count = 0, site->tape = member->share->tape;
}

static int by_start(const void *first, const void *second) {
  const char *a = ((const Range *)first)->start, *b = ((const Range *)second)->start;
  return (a > b) - (a < b);
}

static Use use_of(Tape *tape, Site *site, size_t index) {
  if (site->runs.count) end_run(site);
  size_t count = site->runs.count, bytes = count * sizeof(Range);
  Range *runs = count ? memcpy(__adjoin_reserve_object(tape, bytes, 8), site->runs.items, bytes) : NULL;
  if (count) qsort(runs, count, sizeof *runs, by_start);
  return (Use){index, site->reach, site->bytes, runs, count};
}

NOINLINE void __adjoin_end_phase(Tape *tape) {
  Member *member = tape->member;
  if (!member->team->is_taped) return;
  size_t count = 0;
  for (size_t i = 0; i < member->team->site_count; i++) count += member->sites[i].bytes > 0;
  Phase *phase = __adjoin_reserve_object(tape, sizeof *phase + count * sizeof(Use), 8);
  *phase = (Phase){member->share->phase, 0};
  for (size_t i = 0; i < member->team->site_count; i++)
    if (member->sites[i].bytes) phase->uses[phase->count++] = use_of(tape, &member->sites[i], i);
  member->share->phase = phase;
}

#define EACH_USE(member, thread, use)                                                                                  \
  for (size_t thread = 0; thread < (member)->team->forward->threads; thread++)                                         \
    for (const Use *use = (member)->phases[thread]->uses, *past = use + (member)->phases[thread]->count; use < past; use++)

static bool meet(const Use *a, const Use *b) {
  const Range *one = a->runs ? a->runs : &a->reach, *ones_end = one + (a->runs ? a->run_count : 1);
  const Range *other = b->runs ? b->runs : &b->reach, *others_end = other + (b->runs ? b->run_count : 1);
  while (one < ones_end && other < others_end) {
    if (overlap(*one, *other)) return true;
    one->end <= other->start ? one++ : other++;
  }
  return false;
}

// A large part of its reach in which the use meets no other thread.
static Range own_part(const Member *member, const Use *use) {
  Range range = use->reach;
  EACH_USE(member, thread, other) {
    if (thread == member->number || !overlap(range, other->reach) || !meet(use, other)) continue;
    intptr_t below = other->reach.start - range.start, above = range.end - other->reach.end;
    if (below <= 0 && above <= 0) return nothing;
    range = below > above ? (Range){range.start, other->reach.start} : (Range){other->reach.end, range.end};
  }
  return range;
}

// Judges all the uses that are connected to this one, so that every thread comes to the same answer.
static bool may_copy(const Member *member, const Use *use) {
  const char *letters = member->team->task->sites;
  char letter = letters[use->site];
  Range all = use->reach;
  for (size_t known = 0; known != size_of(all);) {
    known = size_of(all);
    EACH_USE(member, thread, other) if (overlap(all, other->reach)) all = hull(all, other->reach);
  }
  size_t used = 0, merged = 0;
  EACH_USE(member, thread, other) {
    if (!overlap(all, other->reach)) continue;
    if (letters[other->site] != letter || size_of(other->reach) > LARGEST_COPY) return false;
    used += other->bytes, merged += size_of(other->reach);
  }
  return (letter == 'd' || letter == 'f') && used >= merged / MERGED_FOR_EACH_USE;
}

static size_t room_for(Range range) { return (size_of(range) + 2 * LINE) / LINE * LINE; }

NOINLINE void __adjoin_begin_reverse_phase(Tape *tape) {
  Member *member = tape->member;
  Team *team = member->team;
  // With nothing to race against, even what was not noted is the thread's own.
  bool is_alone = team->task->is_exclusive || team->forward->threads == 1;
  Range own = is_alone ? everything : nothing;
  for (size_t i = 0; i < team->site_count; i++)
    member->sites[i].reach = member->sites[i].own = own, member->sites[i].copied = nothing;
  if (team->task->is_exclusive) acquire_lock(&team->baton);
  if (is_alone) return;

  const Phase *phase = member->phases[member->number];
  size_t room = 0;
  for (const Use *use = phase->uses; use < phase->uses + phase->count; use++) {
    if (team->task->sites[use->site] == 's') continue;
    Site *site = &member->sites[use->site];
    site->reach = use->reach, site->own = own_part(member, use);
    if (covers(site->own, use->reach) || !may_copy(member, use)) continue;
    site->copied = site->clean = use->reach;
    room += room_for(use->reach);
  }
  if (room > member->copy_capacity) {
    member->copy_capacity += room;
    member->copies = memset(__adjoin_reserve_object(tape->store, member->copy_capacity, LINE), 0, member->copy_capacity);
  }
  char *next = member->copies;
  for (Site *site = member->sites; room && site < member->sites + team->site_count; site++) {
    if (!site->copied.end) continue;
    site->distance = (intptr_t)(next + (uintptr_t)site->copied.start % LINE) - (intptr_t)site->copied.start;
    next += room_for(site->copied);
  }
}

// How far from these addresses to add, or else `ATOMIC`.
INLINE intptr_t __adjoin_team_route(Site *sites, size_t index, char *start, char *end) {
  Site *site = &sites[index];
  if (covers(site->own, (Range){start, end})) return 0;
  if (!covers(site->copied, (Range){start, end})) return ATOMIC;
  if (start < site->own.start) site->clean.start = end > site->clean.start ? end : site->clean.start;
  else site->clean.end = start < site->clean.end ? start : site->clean.end;
  return site->distance;
}

// For a loop whose addresses cannot be told beforehand.
INLINE intptr_t __adjoin_team_route_all(Site *sites, size_t index) {
  Range reach = sites[index].reach;
  return reach.end ? __adjoin_team_route(sites, index, reach.start, reach.end) : ATOMIC;
}

// Zeros are skipped, since what lies between the floats may be in use, or not be there at all.
#define ADDITIONS(type)                                                                                                \
  static void merge_##type(char *start, char *end, intptr_t distance) {                                                \
    type *restrict sums = (type *)start, *restrict copy = (type *)((intptr_t)start + distance);                        \
    for (ptrdiff_t i = 0; i < (end - start) / (ptrdiff_t)sizeof(type); i++)                                            \
      if (copy[i] != 0) sums[i] += copy[i], copy[i] = 0;                                                               \
  }                                                                                                                    \
                                                                                                                       \
  /* An address that was not noted for this site may be one that others merge into. */                                 \
  NOINLINE void __adjoin_team_add_##type(Tape *tape, size_t index, type *address, type amount) {                       \
    if (amount == 0) return;                                                                                           \
    bool is_noted = covers(tape->member->sites[index].reach, (Range){(char *)address, (char *)(address + 1)});         \
    if (!is_noted) acquire_lock(&tape->leader->lock);                                                                       \
    __atomic_fetch_add(address, amount, __ATOMIC_RELAXED);                                                             \
    if (!is_noted) release_lock(&tape->leader->lock);                                                                       \
  }                                                                                                                    \
                                                                                                                       \
  /* The reverse of a copy from shared memory. */                                                                      \
  NOINLINE void __adjoin_team_move_##type(Tape *tape, size_t index, type *target, type *source, size_t bytes) {        \
    intptr_t distance = __adjoin_team_route(tape->member->sites, index, (char *)source, (char *)source + bytes);       \
    size_t count = bytes / sizeof(type);                                                                               \
    for (size_t step = 0; step < count; step++) {                                                                      \
      size_t i = (uintptr_t)target > (uintptr_t)source ? step : count - 1 - step;                                      \
      type held = target[i];                                                                                           \
      target[i] = 0;                                                                                                   \
      if (distance == ATOMIC) __adjoin_team_add_##type(tape, index, source + i, held);                                 \
      else *(type *)((intptr_t)(source + i) + distance) += held;                                                       \
    }                                                                                                                  \
  }
ADDITIONS(float)
ADDITIONS(double)

NOINLINE void __adjoin_end_reverse_phase(Tape *tape) {
  Member *member = tape->member;
  Team *team = member->team;
  if (team->task->is_exclusive) return release_lock(&team->baton);
  bool is_locked = false;
  for (size_t i = 0; i < team->site_count; i++) {
    Site *site = &member->sites[i];
    if (!site->copied.end || covers(site->clean, site->copied)) continue;
    if (!is_locked) acquire_lock(&team->leader->lock), is_locked = true;
    void (*merge)(char *, char *, intptr_t) = team->task->sites[i] == 'd' ? merge_double : merge_float;
    merge(site->copied.start, site->clean.start, site->distance);
    merge(site->clean.end > site->clean.start ? site->clean.end : site->clean.start, site->copied.end, site->distance);
  }
  if (is_locked) release_lock(&team->leader->lock);
}
