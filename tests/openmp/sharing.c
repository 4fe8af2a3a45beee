// The ways in which threads share memory, and so its adjoints.
#include "case.h"

CASE(everyone_reads_everything) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int j = 0; j < n; j += 1 + n / 64) sum += x[j] * x[(i + j) % n];
    y[i] *= sum;
  }
  return 0;
}

CASE(rows_with_halos) {
  int side = (int)sqrt(n);
#pragma omp parallel for
  for (int i = 1; i < side - 1; i++)
    for (int j = 1; j < side - 1; j++) {
      int at = i * side + j;
      y[at] = y[at] * x[at] + x[at - 1] * x[at + 1] + x[at - side] * x[at + side];
    }
  return 0;
}

// Long enough for a thread's share to have strips that it has to itself.
CASE(line_with_halos) {
  enum { LENGTH = 4500 };
  double *u = malloc(LENGTH * sizeof *u), sum = 0;
  for (int i = 0; i < LENGTH; i++) u[i] = x[i % n] + y[i / 7 % n];
#pragma omp parallel for reduction(+ : sum)
  for (int i = 2; i < LENGTH - 1; i++) sum += u[i - 2] * u[i] * u[i + 1] / LENGTH;
  free(u);
  return sum;
}

CASE(chunks_between_each_other) {
#pragma omp parallel for schedule(static, 24)
  for (int i = 0; i < n; i++) y[i] *= x[i] * x[i];
#pragma omp parallel for schedule(dynamic, 24)
  for (int i = 0; i < n; i++) y[i] *= x[n - 1 - i];
#pragma omp parallel for schedule(static, 24)
  for (int i = 1; i < n; i++) y[i] *= x[i] * x[i - 1];
  return 0;
}

// The floats that are read lie between those that are written, so no private copy will do.
CASE(red_and_black) {
  for (int colour = 0; colour < 2; colour++)
#pragma omp parallel for schedule(static, 5)
    for (int i = 1 + colour; i < n - 1; i += 2) y[i] = sin(y[i - 1] * y[i + 1]) + x[i] * y[0];
  return 0;
}

CASE(recurrence_in_each_column) {
#pragma omp parallel for
  for (int column = 0; column < 3; column++)
    for (int i = column + 3; i < n; i += 3) y[i] += sin(y[i - 3]) * x[i / 3];
  return 0;
}

// Too large for private copies.
CASE(few_reads_of_a_large_array) {
  enum { STRIDE = 100000, SPOTS = 7 };
  double *large = malloc(SPOTS * STRIDE * sizeof *large), sum = 0;
  for (int k = 0; k < SPOTS; k++) large[k * STRIDE] = x[k % n];
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += large[i % SPOTS * STRIDE] * y[i];
  free(large);
  return sum;
}

CASE(scratch_for_each_thread) {
  double *all = calloc(8 * omp_get_max_threads(), sizeof *all);
#pragma omp parallel
  {
    double *mine = all + 8 * omp_get_thread_num(), *own = malloc(8 * sizeof *own);
#pragma omp for nowait
    for (int i = 0; i < n; i++) {
      for (int k = 0; k < 8; k++) mine[k] = x[(i + k) % n] * y[i];
      for (int k = 0; k < 8; k++) own[k] = mine[k] * mine[7 - k];
      for (int k = 0; k < 8; k++) y[i] += own[k] * own[(k + 3) % 8];
    }
    free(own);
  }
  free(all);
  return y[0];
}

CASE(rows_made_and_freed_by_other_threads) {
  double **rows = malloc(n * sizeof *rows);
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    rows[i] = malloc(2 * sizeof **rows);
    rows[i][0] = x[i] * y[i], rows[i][1] = sin(x[i]);
  }
#pragma omp parallel for schedule(dynamic, 3)
  for (int i = 0; i < n; i++) y[i] = rows[i][0] * rows[n - 1 - i][1];
#pragma omp parallel for schedule(static, 1)
  for (int i = 0; i < n; i++) free(rows[i]);
  free(rows);
  return y[2];
}

CASE(copies_from_shared_memory) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double window[16];
    int count = n - i < 16 ? n - i : 16;
    memcpy(window, x + i, count * sizeof *x);
    for (int k = 0; k < count; k++) y[i] += window[k] * window[count - 1 - k];
  }
  return 0;
}

static double table[4];
static struct {
  float narrow;
  double wide;
} mixed[3];

CASE(globals_and_floats) {
  for (int k = 0; k < 4; k++) table[k] = x[k % n] * y[k % n];
  for (int k = 0; k < 3; k++) mixed[k].narrow = k, mixed[k].wide = x[k];
#pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] *= table[i % 4] * mixed[i % 3].wide + mixed[i % 3].narrow;
  return table[1];
}

static double kept[2];
#pragma omp threadprivate(kept)

// These have no shadow, so their derivatives are in the side table.
CASE(unions_and_thread_locals) {
  union {
    double number;
    const double *pointer;
  } cells[4];
  for (int k = 0; k < 4; k++) k % 2 ? (void)(cells[k].number = x[k] * x[0]) : (void)(cells[k].pointer = x + k);
#pragma omp parallel
  for (int pass = 0; pass < 2; pass++) {
#pragma omp for
    for (int i = 0; i < n; i++) {
      kept[i % 2] = i % 2 ? cells[i % 4].number : *cells[i % 4].pointer;
      kept[1 - i % 2] = y[i];
      y[i] = sin(kept[0] * kept[1]);
    }
#pragma omp critical
    cells[1].number *= 1;
#pragma omp barrier
  }
  return y[1];
}

CASE(long_doubles) {
  long double scale = x[0] * x[1];
#pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] = (double)(scale * y[i] * x[i / 2]);
  return 0;
}

static double halves(int n, const double *x) { return n == 1 ? x[0] : sin(halves(n / 2, x) * halves(n - n / 2, x + n / 2)); }
static double squared(int n, const double *x) { return x[n - 1] * x[n - 1]; }

CASE(recursive_and_indirect_calls) {
  double (*const choices[2])(int, const double *) = {halves, squared};
#pragma omp parallel for
  for (int i = 0; i < n; i++) y[i] *= choices[i % 2](1 + i % 5, x);
  return 0;
}
