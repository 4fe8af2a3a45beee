// Solves a sparse system by GMRES with LU factors that drop small entries. If that fails they drop less, and at last
// nothing. The matrix is scaled first, and ordered so that its band is narrow.
#include <float.h>
#include <math.h>

#include "solvers.h"

static const double DROPPED[] = {1e-3, 1e-6, 0};
enum { LEVELS = 3, MOST_FACTOR_ENTRIES = 1 << 28, NARROW_BAND = 8 };
#define UNCHOSEN SIZE_MAX

typedef struct {
  size_t index;
  double value;
} Entry;

struct SparseSolver {
  Pattern pattern;
  double *value, *row_scale, *column_scale, *work;
  // The row of each step, and the column that became its pivot.
  size_t *order, *pivot_column;
  // Each step has its multipliers by step, and from `middle` its pivot and the rest of its row by column.
  Entry *entries;
  size_t *start, *middle, capacity;
  int level;
  bool has_factors, is_singular;
};

// Appends what is connected to `first`, breadth first.
static size_t spread(Pattern rows, Pattern columns, size_t first, size_t *seen, size_t mark, size_t *order, size_t count) {
  size_t next = count;
  for (seen[order[count++] = first] = mark; next < count; next++)
    for (int side = 0; side < 2; side++) {
      Pattern edges = side ? columns : rows;
      EACH_ENTRY(k, edges, order[next])
        if (seen[edges.member[k]] < mark) seen[order[count++] = edges.member[k]] = mark;
    }
  return count;
}

// Reverse Cuthill-McKee, with dense rows and columns last. Says how many entries the band has.
static size_t choose_order(SparseSolver *solver, Pattern columns) {
  Pattern rows = solver->pattern;
  size_t n = rows.rows, *seen = ZEROS(size_t, n), *order = solver->order, count = 0, dense = n, band = 0;
  for (size_t i = 0; i < n; i++)
    if (length_of(rows, i) + length_of(columns, i) > 100 + 20 * entries_of(rows) / n) seen[order[--dense] = i] = 2;
  for (size_t i = 0; i < n; i++)
    if (!seen[i]) {
      size_t farthest = order[spread(rows, columns, i, seen, 1, order, count) - 1];
      count = spread(rows, columns, farthest, seen, 2, order, count);
    }
  for (size_t i = 0; i < count / 2; i++) {
    size_t first = order[i];
    order[i] = order[count - 1 - i], order[count - 1 - i] = first;
  }
  for (size_t step = 0; step < n; step++) seen[order[step]] = step;
  for (size_t step = 0; step < count; step++) {
    size_t earliest = step;
    EACH_ENTRY(k, rows, order[step]) earliest = seen[rows.member[k]] < earliest ? seen[rows.member[k]] : earliest;
    band += step - earliest;
  }
  free(seen);
  return band;
}

// Scales the rows, or the columns, so that the largest entry of each is one.
static void equilibrate(SparseSolver *solver, double *scale, bool by_column) {
  Pattern pattern = solver->pattern;
  for (size_t row = 0; row < pattern.rows; row++)
    EACH_ENTRY(k, pattern, row) {
      double *largest = &scale[by_column ? pattern.member[k] : row], size = fabs(solver->value[k]);
      solver->is_singular |= !(size < INFINITY);
      if (size > *largest) *largest = size;
    }
  for (size_t i = 0; i < pattern.rows; i++) solver->is_singular |= scale[i] < DBL_MIN;
  if (solver->is_singular) return;
  for (size_t i = 0; i < pattern.rows; i++) scale[i] = 1 / scale[i];
  for (size_t row = 0; row < pattern.rows; row++)
    EACH_ENTRY(k, pattern, row) solver->value[k] *= scale[by_column ? pattern.member[k] : row];
}

static Pattern transposed_with(Pattern pattern, const double *value, double **result) {
  size_t *origins = ZEROS(size_t, entries_of(pattern));
  Pattern transpose = __adjoin_transposed(pattern, pattern.rows, origins);
  *result = ZEROS(double, entries_of(pattern));
  for (size_t k = 0; k < entries_of(pattern); k++) (*result)[k] = value[origins[k]];
  free(origins);
  return transpose;
}

NOINLINE SparseSolver *__adjoin_solver_for_transpose(Pattern pattern, const double *value) {
  size_t n = pattern.rows;
  SparseSolver *solver = ZEROS(SparseSolver, 0);
  solver->pattern = transposed_with(pattern, value, &solver->value);
  solver->row_scale = ZEROS(double, n), solver->column_scale = ZEROS(double, n), solver->work = ZEROS(double, n);
  solver->order = ZEROS(size_t, n), solver->pivot_column = ZEROS(size_t, n);
  solver->start = ZEROS(size_t, n + 1), solver->middle = ZEROS(size_t, n);
  equilibrate(solver, solver->row_scale, false), equilibrate(solver, solver->column_scale, true);
  if (choose_order(solver, pattern) <= NARROW_BAND * entries_of(pattern)) solver->level = LEVELS - 1;
  return solver;
}

NOINLINE SparseSolver *__adjoin_solver_for(Pattern pattern, const double *value) {
  double *mirrored;
  Pattern transpose = transposed_with(pattern, value, &mirrored);
  SparseSolver *solver = __adjoin_solver_for_transpose(transpose, mirrored);
  return drop_pattern(transpose), free(mirrored), solver;
}

NOINLINE void __adjoin_drop_solver(SparseSolver *solver) {
  if (!solver) return;
  drop_pattern(solver->pattern);
  void *parts[] = {solver->value,        solver->row_scale, solver->column_scale, solver->work,   solver->order,
                   solver->pivot_column, solver->entries,   solver->start,        solver->middle, solver};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) free(parts[i]);
}

// A row during its elimination. Columns that were pivots wait in a heap by their step, and the others in a list.
typedef struct {
  double *value, *gross;
  size_t *step_of, *is_in, mark, *heap, waiting, *open, open_count;
} Row;

static void add_to(Row *row, size_t column, double value) {
  if (row->is_in[column] != row->mark) {
    row->is_in[column] = row->mark, row->value[column] = row->gross[column] = 0;
    size_t step = row->step_of[column];
    if (step == UNCHOSEN) {
      row->open[row->open_count++] = column;
    } else {
      size_t at = row->waiting++;
      for (; at && row->heap[(at - 1) / 2] > step; at = (at - 1) / 2) row->heap[at] = row->heap[(at - 1) / 2];
      row->heap[at] = step;
    }
  }
  row->value[column] += value, row->gross[column] += fabs(value);
}

static size_t take_earliest(Row *row) {
  size_t earliest = row->heap[0], last = row->heap[--row->waiting], at = 0;
  for (size_t child; (child = 2 * at + 1) < row->waiting; row->heap[at] = row->heap[child], at = child) {
    child += child + 1 < row->waiting && row->heap[child + 1] < row->heap[child];
    if (row->heap[child] >= last) break;
  }
  return row->heap[at] = last, earliest;
}

// The diagonal keeps the band narrow, so it is taken unless it is small.
static size_t choose_pivot(const Row *row, size_t diagonal) {
  size_t best = UNCHOSEN;
  double largest = 0;
  for (size_t i = 0; i < row->open_count; i++) {
    size_t column = row->open[i];
    double size = fabs(row->value[column]);
    if (size <= 64 * DBL_EPSILON * row->gross[column]) continue;
    if (column == diagonal) size *= 100;
    if (size > largest) largest = size, best = column;
  }
  return best;
}

static bool eliminate(SparseSolver *solver, Row *row, size_t step) {
  size_t own = solver->order[step], count = solver->start[step];
  double dropped = DROPPED[solver->level];
  Entry *entries = solver->entries = with_room(solver->entries, &solver->capacity, count + solver->pattern.rows, sizeof(Entry));
  row->mark = step + 1, row->open_count = 0;
  EACH_ENTRY(k, solver->pattern, own) add_to(row, solver->pattern.member[k], solver->value[k]);
  while (row->waiting) {
    size_t earlier = take_earliest(row);
    const Entry *pivot = entries + solver->middle[earlier];
    if (fabs(row->value[pivot->index]) <= dropped) continue;
    double ratio = row->value[pivot->index] / pivot->value;
    entries[count++] = (Entry){earlier, ratio};
    for (const Entry *at = pivot + 1; at < entries + solver->start[earlier + 1]; at++) add_to(row, at->index, -ratio * at->value);
  }
  size_t pivot = solver->pivot_column[step] = choose_pivot(row, own);
  if (pivot == UNCHOSEN) return false;
  row->step_of[pivot] = step, solver->middle[step] = count;
  entries[count++] = (Entry){pivot, row->value[pivot]};
  for (const size_t *column = row->open; column < row->open + row->open_count; column++)
    if (*column != pivot && fabs(row->value[*column]) > dropped) entries[count++] = (Entry){*column, row->value[*column]};
  return (solver->start[step + 1] = count) <= MOST_FACTOR_ENTRIES;
}

static bool factor(SparseSolver *solver) {
  size_t n = solver->pattern.rows, step = 0, *indices = ZEROS(size_t, 4 * n);
  double *values = ZEROS(double, 2 * n);
  Row row = {values, values + n, .step_of = indices, .is_in = indices + n, .heap = indices + 2 * n, .open = indices + 3 * n};
  memset(row.step_of, 0xff, n * sizeof(size_t));
  while (step < n && eliminate(solver, &row, step)) step++;
  free(indices), free(values);
  return step == n;
}

static void apply_factors(void *context, double *x) {
  const SparseSolver *solver = context;
  const Entry *entries = solver->entries;
  size_t n = solver->pattern.rows;
  for (size_t step = 0; step < n; step++) {
    double sum = x[solver->order[step]];
    for (size_t k = solver->start[step]; k < solver->middle[step]; k++) sum -= entries[k].value * solver->work[entries[k].index];
    solver->work[step] = sum;
  }
  for (size_t step = n; step--;) {
    double sum = solver->work[step];
    for (size_t k = solver->middle[step] + 1; k < solver->start[step + 1]; k++) sum -= entries[k].value * x[entries[k].index];
    x[solver->pivot_column[step]] = sum / entries[solver->middle[step]].value;
  }
}

static void multiply(void *context, const double *x, double *y) {
  const SparseSolver *solver = context;
  for (size_t row = 0; row < solver->pattern.rows; row++) {
    double sum = 0;
    EACH_ENTRY(k, solver->pattern, row) sum += solver->value[k] * x[solver->pattern.member[k]];
    y[row] = sum;
  }
}

NOINLINE bool __adjoin_solve_sparsely(SparseSolver *solver, double *b) {
  size_t n = solver->pattern.rows;
  if (solver->is_singular) return false;
  for (size_t i = 0; i < n; i++) b[i] *= solver->row_scale[i];
  for (; solver->level < LEVELS; solver->level++, solver->has_factors = false) {
    solver->has_factors = solver->has_factors || factor(solver);
    if (!solver->has_factors || !__adjoin_solve_by_gmres(&(Operator){n, solver, multiply, apply_factors}, b)) continue;
    for (size_t i = 0; i < n; i++) b[i] *= solver->column_scale[i];
    return true;
  }
  return false;
}
