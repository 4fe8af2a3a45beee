// Judges what the diagnosis sees, and warns. A twin may cross a comparison by chance, so each test asks for more.
#include "diagnosis.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

// As in src/diagnosis/events.rs.
enum { IF_EQUAL = 1, IF_GREATER = 2, IF_LESS = 4, IS_KINK = 8, IS_INSIDE_DERIVATIVE = 16, HAS_IDLE_INPUT = 32, IS_LOOKUP = 64, IS_SINGLE = 128 };

enum { MOST_WARNINGS = 20, HALVINGS = 16, WILD_STEPS = 3, FEWEST_TICKS = 8 };

// What one instruction, or one cache, has seen. It has 64 bytes.
typedef union {
  struct {
    // The most that the nudge has moved it. For a run of gaps that shrink: their bound, and the largest early and late.
    double most_moved, envelope, early, late;
    unsigned run, above;
  };
  struct {
    double clock, next, step;
    unsigned ticks, wild;
  };
  struct {
    const char *first_read;
    bool is_filled;
  };
} History;

typedef struct {
  const char *cause, *fix;
} Warning;

static const Warning TIE = {
    "this comparison is at an exact tie, and its two sides have different derivatives; the derivative is only that of the branch taken",
    "if the branch is a shortcut or uses a cached result, remove it, or give the function a rule; otherwise move off the tie"};
static const Warning KINK = {"a second derivative is taken at a kink, where the first has no slope or a jump",
                             "write the expression smoothly, as x * x for a squared length, or move off the kink"};
static const Warning EARLY_STOP = {
    "this test takes a value as negligible, but its derivative is not; an iteration stops before its derivative has converged, or "
    "a shortcut drops it",
    "give the solver to __adjoin_implicit, or give the function a rule"};
static const Warning SEARCH = {"this comparison closes in on a point that depends on active inputs, and a search passes on no derivative",
                               "give the search to __adjoin_implicit, with the equation that it solves"};
static const Warning IDLE = {"an active input reaches the result only through comparisons such as this, so its derivative is zero",
                             "find the event with __adjoin_implicit, or smooth the switch; if zero is right, mark the input as constant"};
static const Warning WILD_STEP = {"this step's size carries derivatives, which have grown so large that they describe the step control",
                                  "pass each proposed size through __adjoin_ignore_derivatives, or declare the controller inactive"};
static const Warning CACHE = {"this reads what an earlier call may have computed from active inputs; it counts as a constant here",
                              "clear the cache before a derivative, or pass it as an argument with a shadow"};
static const Warning VALUE = {"this is the first line to make a NaN or an infinity, and one reaches the result or its derivative",
                              "keep its operands inside the function's domain and range"};
static const Warning SLOPE = {"the derivative first becomes NaN or infinite here, though the value is finite",
                              "write the expression so that it does not pass through this singular point, or give it a rule"};

// Shared by all derivatives, so that a loop of them says each thing once.
struct {
  _Atomic(uint64_t) said[MOST_WARNINGS];
  _Atomic(const char *) first_value, first_slope;
  atomic_bool is_forward;
} __adjoin_warnings;

// A site is its place, a zero, and its call chain.
static __attribute__((cold, noinline)) void warn(const Warning *warning, const char *site) {
  uint64_t key = strlen(warning->cause);
  for (const char *letter = site; *letter; letter++) key = (key ^ (unsigned char)*letter) * 0x100000001b3;
  for (int i = 0; i < MOST_WARNINGS; i++) {
    uint64_t known = 0;
    if (atomic_compare_exchange_strong(&__adjoin_warnings.said[i], &known, key | 1))
      fprintf(stderr, "adjoin: warning: %s: %s%s\n  fix: %s\n", site, warning->cause, site + strlen(site) + 1, warning->fix);
    if (!known || known == (key | 1)) return;
  }
}

NOINLINE void __adjoin_diagnose_begin(Tape *tape, size_t bytes, bool is_forward) {
  ((Diagnosis *)__adjoin_attached(tape, &__adjoin_warnings, bytes, __adjoin_drop_twins))->tape = tape;
  __adjoin_warnings.first_value = __adjoin_warnings.first_slope = NULL, __adjoin_warnings.is_forward = is_forward;
}

NOINLINE Diagnosis *__adjoin_diagnosis(Tape *tape) { return (Diagnosis *)__adjoin_attached(tape, &__adjoin_warnings, 0, NULL); }

static double larger(double a, double b) { return a > b ? a : b; }

// Whether `value` is within a bound that stays put, and its twin is far outside.
static bool outgrows(double value, double twin, double bound, double bounds_twin) {
  return bound != 0 && fabs(bounds_twin - bound) <= 0.01 * fabs(bound) && fabs(value) <= fabs(bound) && fabs(twin) > 30 * fabs(bound);
}

// A search keeps coming nearer to the tie, from both sides, while the nudge moves it no less.
static bool closes_in(History *history, double gap, double moved) {
  double size = fabs(gap) / moved;
  history->envelope *= 0.66;
  if (!(size <= history->envelope)) *history = (History){.most_moved = history->most_moved, .envelope = 6 * size};
  history->above += gap > 0, history->run++;
  if (history->run > 2 && history->run < HALVINGS / 2) history->early = larger(history->early, size);
  if (history->run > HALVINGS - 4) history->late = larger(history->late, size);
  bool has_both_sides = history->above >= 2 && history->run - history->above >= 2;
  return history->run >= HALVINGS && has_both_sides && history->late < 0.03 * history->early;
}

NOINLINE void __adjoin_diagnose_comparison(Diagnosis *diagnosis, History *history, double a, double b, double a_twin, double b_twin,
                                           size_t flags, const char *site) {
  double gap = a - b, moved = fabs(a_twin - b_twin - gap), rounding = flags & IS_SINGLE ? FLT_EPSILON : DBL_EPSILON;
  double size = larger(larger(fabs(a), fabs(b)), larger(fabs(a_twin), fabs(b_twin)));
  if (is_replaying(diagnosis) || !(moved < INFINITY)) return;
  // A sum that cancels leaves a rounding whose scale is not known.
  if (moved <= 64 * rounding * (a == 0 && b == 0 ? 1 : size)) return;
  history->most_moved = larger(history->most_moved, moved);
  if (flags & IS_KINK) {
    if (gap == 0 && flags & IS_INSIDE_DERIVATIVE) warn(&KINK, site);
    return;
  }
  bool matters = moved > (flags & IS_SINGLE ? 1e-3 : 1e-8) * history->most_moved;
  if (flags & HAS_IDLE_INPUT) warn(&IDLE, site);
  else if (gap == 0 && matters) warn(&TIE, site);
  else if (matters && (outgrows(a, a_twin, b, b_twin) || outgrows(b, b_twin, a, a_twin))) warn(&EARLY_STOP, site);
  else if (!(flags & IS_LOOKUP) && closes_in(history, gap, moved)) warn(&SEARCH, site);
}

// A clock is a sum that goes on from its last result, or from its last operand if that step was rejected.
NOINLINE void __adjoin_diagnose_tick(Diagnosis *diagnosis, History *history, double clock, double step, double clock_twin,
                                     double step_twin, size_t flags, const char *site) {
  if (is_replaying(diagnosis)) return;
  bool goes_on = (clock == history->next || clock == history->clock) && step * history->step > 0;
  double size = larger(fabs(step), fabs(history->step));
  if (!goes_on) history->ticks = history->wild = 0;
  history->ticks += clock == history->next;
  history->clock = clock, history->step = step, history->next = flags & IS_SINGLE ? (float)(clock + step) : clock + step;
  history->wild += fabs(step_twin - step) > (flags & IS_SINGLE ? 300 * SINGLE_NUDGE : 1000 * NUDGE) * size;
  if (history->ticks >= FEWEST_TICKS && history->wild >= WILD_STEPS) warn(&WILD_STEP, site);
}

NOINLINE void __adjoin_diagnose_older_read(Diagnosis *diagnosis, History *history, const char *address, size_t bytes, const char *site) {
  if (history->first_read || history->is_filled || __adjoin_diagnose_is_written(diagnosis, address)) return;
  for (size_t i = 0; i < bytes; i++)
    if (address[i]) history->first_read = site;
}

INLINE void __adjoin_diagnose_older_write(History *history) { history->is_filled = true; }

// The function can put active data there, and has read it without doing so.
NOINLINE void __adjoin_diagnose_cache(const History *history) {
  if (history->first_read && !history->is_filled) warn(&CACHE, history->first_read);
}

NOINLINE void __adjoin_diagnose_report(void) {
  const char *value = __adjoin_warnings.first_value, *slope = __adjoin_warnings.first_slope;
  if (value || slope) warn(value ? &VALUE : &SLOPE, value ? value : slope);
}

INLINE void __adjoin_diagnose_value(bool is_spoilt, const char *site) {
  if (is_spoilt && !__adjoin_warnings.first_value) __adjoin_warnings.first_value = site;
}

INLINE void __adjoin_diagnose_output(bool is_spoilt) {
  if (is_spoilt) __adjoin_diagnose_report();
}

// An adjoint is on its way to an input. A tangent may yet be dropped.
NOINLINE void __adjoin_diagnose_slope(bool is_spoilt, const char *site) {
  if (!is_spoilt || __adjoin_warnings.first_slope) return;
  __adjoin_warnings.first_slope = site;
  if (!__adjoin_warnings.is_forward) __adjoin_diagnose_report();
}
