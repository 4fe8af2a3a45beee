// Conjugate gradients on a sparse matrix whose entries are the parameters: gathers inside a recurrence.
#include "../workload.h"

enum { NEIGHBOURS = 7 };
static int rows = 2000, rounds;
static int *start, *column;

static void multiply(int n, const int *first, const int *at, const double *entry, const double *v, double *out) {
  for (int i = 0; i < n; i++) {
    double sum = 4 * v[i];
    for (int k = first[i]; k < first[i + 1]; k++) sum += entry[k] * v[at[k]];
    out[i] = sum;
  }
}

static double dot(int n, const double *a, const double *b) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static void solution_norms(int n, int count, const int *first, const int *at, const double *entry, double *loss) {
  double *x = malloc(sizeof(double) * n), *r = malloc(sizeof(double) * n);
  double *p = malloc(sizeof(double) * n), *q = malloc(sizeof(double) * n), total = 0;
  for (int round = 0; round < count; round++) {
    for (int i = 0; i < n; i++) x[i] = 0, p[i] = r[i] = 1 + (i + round) % 5;
    double square = dot(n, r, r);
    for (int step = 0; step < 10; step++) {
      multiply(n, first, at, entry, p, q);
      double reach = square / dot(n, p, q);
      for (int i = 0; i < n; i++) x[i] += reach * p[i], r[i] -= reach * q[i];
      double next = dot(n, r, r);
      for (int i = 0; i < n; i++) p[i] = r[i] + next / square * p[i];
      square = next;
    }
    total += dot(n, x, x);
  }
  *loss = total;
  free(x), free(r), free(p), free(q);
}

static void loss(const double *x, double *y) { solution_norms(rows, rounds, start, column, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)solution_norms, rows, rounds, enzyme_const, start, enzyme_const, column, enzyme_dup, x, dx,
                    enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  rounds = 100 * scale(argc, argv);
  start = malloc(sizeof(int) * (rows + 1)), column = malloc(sizeof(int) * rows * NEIGHBOURS);
  for (int i = 0; i <= rows; i++) start[i] = i * NEIGHBOURS;
  for (int k = 0; k < rows * NEIGHBOURS; k++) column[k] = (int)uniform(0, rows);
  size_t n = (size_t)rows * NEIGHBOURS;
  return run((Workload){"sparse", n, random_array(n, -0.3, 0.3), loss, gradient});
}
