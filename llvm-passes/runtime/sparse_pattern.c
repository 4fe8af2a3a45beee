// Finds which inputs each output of a function depends on, along the branches that it takes at one point.
#include <math.h>

#include "sparse.h"

typedef void WideTangent(const double *x, double *, double *, double *, double *, double *y, double *, double *, double *,
                         double *, void *p, size_t n, void *f);

NOINLINE void __adjoin_run_tangents(const Field *field, const double *x, double *dx, double *y, double *dy) {
  size_t n = field->n, m = field->m;
  memset(y, 0, m * sizeof *y), memset(dy, 0, field->width * m * sizeof *dy);
  if (field->width == 1) return field->tangent(x, dx, y, dy, field->p, n, field->f);
  ((WideTangent *)field->tangent)(x, dx, dx + n, dx + 2 * n, dx + 3 * n, y, dy, dy + m, dy + 2 * m, dy + 3 * m, field->p, n, field->f);
}

NOINLINE Pattern __adjoin_transposed(Pattern pattern, size_t columns, size_t *origins) {
  Pattern result = {columns, ZEROS(size_t, columns + 2), ZEROS(size_t, entries_of(pattern))};
  for (size_t k = 0; k < entries_of(pattern); k++) result.start[pattern.member[k] + 2]++;
  for (size_t column = 0; column < columns; column++) result.start[column + 2] += result.start[column + 1];
  for (size_t row = 0; row < pattern.rows; row++)
    EACH_ENTRY(k, pattern, row) {
      size_t place = result.start[pattern.member[k] + 1]++;
      result.member[place] = row;
      if (origins) origins[place] = k;
    }
  return result;
}

// Both of these give the transpose, since transposing sorts.
static Pattern by_sets(const Field *field, const double *x, size_t most) {
  size_t n = field->n, m = field->m, *seen = ZEROS(size_t, n), row = 0;
  double *dx = ZEROS(double, n), *y = ZEROS(double, m), *dy = ZEROS(double, m);
  Pattern found = {m, ZEROS(size_t, m + 1)}, columns = {0};
  List members = {0};
  __adjoin_begin_sets();
  for (size_t i = 0; i < n; i++) dx[i] = __adjoin_set_of(i);
  field->pattern(x, dx, y, dy, field->p, n, field->f);
  for (; row < m && members.count <= most; row++) {
    __adjoin_list_set((float)dy[row], &members, seen, n, row + 1);
    found.start[row + 1] = members.count;
  }
  __adjoin_end_sets();
  found.member = members.items;
  if (members.count <= most) columns = __adjoin_transposed(found, n, NULL);
  free(seen), free(dx), free(y), free(dy), drop_pattern(found);
  return columns;
}

// A tangent that is NaN reaches just the outputs that depend on its input. That takes a direction for each input.
static Pattern by_probes(const Field *field, const double *x, size_t most) {
  size_t n = field->n, m = field->m, width = field->width, count = 0, capacity = 0;
  double *dx = ZEROS(double, width * n), *y = ZEROS(double, m), *dy = ZEROS(double, width * m);
  Pattern columns = {n, ZEROS(size_t, n + 1)};
  for (size_t first = 0; first < n && count <= most; first += width) {
    size_t lanes = n - first < width ? n - first : width;
    for (size_t lane = 0; lane < lanes; lane++) dx[lane * n + first + lane] = NAN;
    __adjoin_run_tangents(field, x, dx, y, dy);
    for (size_t lane = 0; lane < lanes; lane++) {
      dx[lane * n + first + lane] = 0;
      columns.member = with_room(columns.member, &capacity, count + m, sizeof(size_t));
      for (size_t row = 0; row < m; row++)
        if (dy[lane * m + row] != 0) columns.member[count++] = row;
      columns.start[first + lane + 1] = count;
    }
  }
  free(dx), free(y), free(dy);
  return count <= most ? columns : (drop_pattern(columns), (Pattern){0});
}

NOINLINE Pattern __adjoin_find_pattern(const Field *field, const double *x, size_t most) {
  Pattern columns = (field->pattern ? by_sets : by_probes)(field, x, most);
  if (!columns.start) return columns;
  Pattern rows = __adjoin_transposed(columns, field->m, NULL);
  return drop_pattern(columns), rows;
}
