// Fills a sparse Jacobian from a few directions, and keeps its pattern for the next call.
//
// One more direction, with a random weight for each input, tests the matrix. An entry that the pattern lacks shows
// there. The pattern is then found again and joined to the old one, so it only grows.
#include <math.h>

#include "sparse.h"

void __adjoin_free_tape(void *handle);

// Where an entry of the matrix is among the outputs of one run.
typedef struct {
  uint32_t entry, source;
} Pick;

// One run of a derivative: the ones in its seed, and the entries that it gives.
typedef struct {
  uint32_t *ones, one_count, pick_count;
  Pick *picks;
} Run;

typedef struct Compression {
  size_t n, m, width;
  bool has_reverse, is_gradient;
  // Forward runs come first. The last of those has the test in `test_lane`.
  Run *runs;
  size_t forward_runs, run_count, test_lane;
  uint32_t *ones;
  Pick *picks;
  // Each of the first two has room for all the lanes. `dx` is zero between runs.
  double *dx, *dy, *y, *weights, *tested;
} Compression;

static Pattern pattern_of(const adjoin_sparse *matrix) {
  return (Pattern){matrix->state->m, matrix->row_start, matrix->column};
}

NOINLINE void adjoin_sparse_free(adjoin_sparse *matrix) {
  Compression *state = matrix ? matrix->state : NULL;
  if (!state) return;
  void *parts[] = {state->runs, state->ones,   state->picks,      state->dx,      state->dy,     state->y,
                   state->weights, state->tested, matrix->row_start, matrix->column, matrix->value, state};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) free(parts[i]);
  *matrix = (adjoin_sparse){0};
}

static Pattern joined(Pattern a, Pattern b) {
  Pattern both = {a.rows, ZEROS(size_t, a.rows + 1), ZEROS(size_t, entries_of(a) + entries_of(b))};
  for (size_t row = 0, i = 0, j = 0, count = 0; row < a.rows; both.start[++row] = count)
    while (i < a.start[row + 1] || j < b.start[row + 1]) {
      size_t x = i < a.start[row + 1] ? a.member[i] : SIZE_MAX, y = j < b.start[row + 1] ? b.member[j] : SIZE_MAX;
      both.member[count++] = x < y ? x : y;
      i += x <= y, j += y <= x;
    }
  return both;
}

// Counts what each run has, or once the runs have their room, notes it.
static void share_out(Compression *state, Pattern pattern, Colouring colouring) {
  // The rows of a gradient's Jacobian are its columns, so they come from tangents too.
  size_t n = state->n, width = state->width, reverse_width = state->is_gradient ? width : 1;
  Run *forward = state->runs, *reverse = forward + state->forward_runs, *run;
#define NOTE(list, count, ...) (run->list ? (void)(run->list[run->count++] = __VA_ARGS__) : (void)run->count++)
  for (size_t column = 0; column < n; column++) {
    size_t colour = colouring.of_column[column];
    if (colour != UNCOLOURED) run = forward + colour / width, NOTE(ones, one_count, colour % width * n + column);
  }
  for (size_t row = 0; row < pattern.rows; row++) {
    size_t own = colouring.of_row[row], start = own % reverse_width * n;
    if (own != UNCOLOURED) run = reverse + own / reverse_width, NOTE(ones, one_count, start + row);
    EACH_ENTRY(k, pattern, row) {
      size_t column = pattern.member[k], colour = colouring.of_column[column];
      if (own == UNCOLOURED) run = forward + colour / width;
      NOTE(picks, pick_count, (Pick){k, own == UNCOLOURED ? colour % width * state->m + row : start + column});
    }
  }
}

// Takes the pattern.
static void compress(const Field *field, Pattern pattern, adjoin_sparse *matrix) {
  size_t n = field->n, m = field->m, width = field->width, entries = entries_of(pattern);
  if (entries > UINT32_MAX) __adjoin_stop("a sparse matrix has over 4,294,967,295 entries");
  Compression *state = ZEROS(Compression, 0);
  *state = (Compression){n, m, width, field->is_gradient || field->reverse_half, field->is_gradient};
  Colouring colouring = __adjoin_colour(pattern, n, state->has_reverse);
  state->forward_runs = colouring.forward / width + 1, state->test_lane = colouring.forward % width;
  state->run_count = state->forward_runs + (state->is_gradient ? (colouring.reverse + width - 1) / width : colouring.reverse);
  state->runs = ZEROS(Run, state->run_count);
  share_out(state, pattern, colouring);
  uint32_t *ones = state->ones = ZEROS(uint32_t, n + m);
  Pick *picks = state->picks = ZEROS(Pick, entries);
  for (Run *run = state->runs; run < state->runs + state->run_count; run++) {
    Run counted = *run;
    *run = (Run){.ones = ones, .picks = picks};
    ones += counted.one_count, picks += counted.pick_count;
  }
  share_out(state, pattern, colouring);
  state->dx = ZEROS(double, width * n), state->dy = ZEROS(double, width * m);
  state->y = ZEROS(double, m), state->tested = ZEROS(double, m), state->weights = ZEROS(double, n);
  uint64_t random = 0x9e3779b97f4a7c15;
  for (size_t i = 0; i < n; i++) {
    random ^= random << 13, random ^= random >> 7, random ^= random << 17;
    state->weights[i] = 1 + (double)(random >> 11) * 0x1p-53;
  }
  *matrix = (adjoin_sparse){pattern.start, pattern.member, colouring.forward + colouring.reverse, ZEROS(double, entries), state};
  free(colouring.of_column), free(colouring.of_row);
}

static void seed(const Run *run, double *seeds, double value) {
  for (size_t i = 0; i < run->one_count; i++) seeds[run->ones[i]] = value;
}

static void pick(const Run *run, const double *restrict outputs, double *restrict values) {
  for (const Pick *at = run->picks, *end = at + run->pick_count; at < end; at++) values[at->entry] = outputs[at->source];
}

static void evaluate(const Field *field, const double *x, adjoin_sparse *matrix) {
  const Compression *state = matrix->state;
  size_t n = state->n, m = state->m, tangent_runs = state->is_gradient ? state->run_count : state->forward_runs;
  double *dx = state->dx, *dy = state->dy;
  for (size_t number = 0; number < tangent_runs; number++) {
    bool has_test = number == state->forward_runs - 1;
    seed(&state->runs[number], dx, 1);
    if (has_test) memcpy(dx + state->test_lane * n, state->weights, n * sizeof *dx);
    __adjoin_run_tangents(field, x, dx, state->y, dy);
    if (has_test) memset(dx + state->test_lane * n, 0, n * sizeof *dx);
    if (has_test) memcpy(state->tested, dy + state->test_lane * m, m * sizeof *dy);
    seed(&state->runs[number], dx, 0), pick(&state->runs[number], dy, matrix->value);
  }
  if (tangent_runs == state->run_count) return;
  void *tape;
  memset(state->y, 0, m * sizeof *dy);
  field->forward_half(x, dx, state->y, dy, field->p, n, field->f, &tape);
  for (size_t number = tangent_runs; number < state->run_count; number++) {
    memset(dy, 0, m * sizeof *dy), seed(&state->runs[number], dy, 1);
    field->reverse_half(tape, dx, dy, number + 1 < state->run_count);
    pick(&state->runs[number], dx, matrix->value), memset(dx, 0, n * sizeof *dx);
  }
}

// Rounding or a NaN may fail this too, which only costs time.
static bool passes_test(const adjoin_sparse *matrix) {
  const Compression *state = matrix->state;
  const size_t *start = matrix->row_start, *column = matrix->column;
  for (size_t row = 0; row < state->m; row++) {
    double sum = 0, size = 0;
    for (size_t k = start[row]; k < start[row + 1]; k++) {
      double term = matrix->value[k] * state->weights[column[k]];
      sum += term, size += fabs(term);
    }
    if (!(fabs(sum - state->tested[row]) <= 1e-12 * size && size < INFINITY)) return false;
  }
  return true;
}

static bool serves(const Compression *state, const Field *field) {
  return state && state->n == field->n && state->m == field->m && state->width == field->width &&
         state->is_gradient == field->is_gradient && state->has_reverse == (field->is_gradient || field->reverse_half);
}

static void widen(Pattern *pattern, Pattern other) {
  Pattern both = joined(*pattern, other);
  drop_pattern(*pattern), *pattern = both;
}

NOINLINE bool __adjoin_fill_sparse(const Field *field, const double *x, adjoin_sparse *matrix, size_t most) {
  if (field->n > UINT32_MAX / WIDE || field->m > UINT32_MAX / WIDE)
    __adjoin_stop("a sparse matrix has over 1,073,741,823 rows or columns");
  if (!serves(matrix->state, field)) adjoin_sparse_free(matrix);
  if (matrix->state && (evaluate(field, x, matrix), passes_test(matrix))) return true;
  Pattern pattern = __adjoin_find_pattern(field, x, most);
  if (!pattern.start) return false;
  if (field->is_gradient) {
    Pattern mirrored = __adjoin_transposed(pattern, field->n, NULL);
    widen(&pattern, mirrored), drop_pattern(mirrored);
  }
  if (matrix->state) {
    widen(&pattern, pattern_of(matrix));
    if (entries_of(pattern) == entries_of(pattern_of(matrix))) return drop_pattern(pattern), true;
  }
  adjoin_sparse_free(matrix);
  compress(field, pattern, matrix), evaluate(field, x, matrix);
  return true;
}

// What a call of either entry point becomes.
NOINLINE void __adjoin_compute_sparse(const Field *field, const double *x, adjoin_sparse *matrix) {
  if (!matrix) __adjoin_stop("a sparse matrix is asked for at a null pointer; pass the address of a zeroed adjoin_sparse");
  __adjoin_fill_sparse(field, x, matrix, SIZE_MAX);
}
