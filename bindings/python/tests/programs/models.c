#include <math.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

double cubes(int n, const double *x) {
  double total = 0;
  for (int i = 0; i < n; i++) total += x[i] * x[i] * x[i];
  return total;
}

static float gaussian(long n, const float *x, float width) {
  float total = 0;
  for (long i = 0; i < n; i++) total += expf(-x[i] * x[i] / width);
  return total;
}

// y = tanh(a x), and gain times the sum of y.
double layer(int m, int n, const double *a, const double *x, double gain, double *y) {
  double total = 0;
  for (int i = 0; i < m; i++) {
    for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
    total += y[i] = tanh(y[i]);
  }
  return gain * total;
}

// Euler steps of u' = -rate u^2, in place. Returns how many it took.
int decay(int n, int steps, double step, double rate, double *u, double *first, double *slope) {
  first[0] = u[0];
  for (int t = 1; t <= steps; t++) {
    for (int i = 0; i < n; i++) slope[i] = -rate * u[i] * u[i];
    for (int i = 0; i < n; i++) u[i] += step * slope[i];
    first[t] = u[0];
  }
  return steps;
}

void sparse_product(int rows, const int *starts, const int *columns, const double *values, const double *x, double *y) {
  for (int i = 0; i < rows; i++)
    for (int k = starts[i]; k < starts[i + 1]; k++) y[i] += values[k] * x[columns[k]];
}

void waves(int n, const double *x, const float *z, double *y, float *w) {
  for (int i = 0; i < n; i++) y[i] = tanh(x[i]) + pow(x[i], 2.5) * erf(x[i]);
  for (int i = 0; i < n; i++) w[i] = sinf(z[i]) * log1pf(z[i]);
}

void eight_lanes(int n, const double *x, double *restrict y) {
#pragma clang loop vectorize_width(8)
  for (int i = 0; i < n; i++) y[i] = tanh(x[i]);
}

double destructive(int n, double *x) {
  for (int i = 1; i < n; i++) x[i] *= x[i - 1];
  return x[n - 1];
}

double logistic_map(int n, const double *x, int steps) {
  double u = 0.5;
  for (int t = 0; t < steps; t++) u = 0.5 * u * (1 - u) + sin(x[t % n] * u + 1);
  return u;
}

double locate(const double *x, intptr_t address) { return x == (const double *)address ? x[1] : 0; }

double flip(_Bool negate, unsigned char count, double x) { return (negate ? -x : x) * count; }

double unused(const void *ignored, double x) { return x * x; }

struct Triple {
  double a, b, c;
};
double by_value(struct Triple t) { return t.a * t.b * t.c; }
double nested(double **rows) { return rows[0][0] * rows[1][0]; }

// Gives x^2 if another thread comes in while this one is inside, and 0 if none does in a minute.
double meet(double x) {
  static atomic_int arrivals;
  int pair = atomic_fetch_add(&arrivals, 1) / 2;
  for (int i = 0; i < 60000; i++, usleep(1000))
    if (atomic_load(&arrivals) / 2 > pair) return x * x;
  return 0;
}

double relaxed(int n, const double *start) {
  static double u[4096];
  double energy = 0;
  for (int i = 0; i < n; i++) u[i] = start[i];
  for (int step = 0; step < 100; step++)
    for (int i = 1; i < n; i++) u[i] += 1e-3 * (sin(u[i - 1]) - u[i]);
  for (int i = 0; i < n; i++) energy += u[i] * u[i];
  return energy;
}
