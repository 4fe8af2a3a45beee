// Compares a gradient with central differences, and times it beside its function.
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { MOST_INPUTS = 16 };
typedef double Function(const double *);
typedef void Gradient(const double *, double *);

static double seconds(Function *volatile f, Gradient *volatile gradient, const double *x) {
  double best = INFINITY, dx[MOST_INPUTS] = {0};
  for (int round = 0; round < 5; round++) {
    long calls = 0;
    clock_t start = clock();
    do {
      for (int i = 0; i < 8; i++, calls++) f ? (void)f(x) : gradient(x, dx);
    } while (clock() - start < CLOCKS_PER_SEC / 50);
    best = fmin(best, (double)(clock() - start) / CLOCKS_PER_SEC / calls);
  }
  return best;
}

// Gives 1 if they differ by more than `tolerance` times the largest slope. `slow` is the function to take differences of.
static int compare(const char *name, Function *f, Function *slow, Gradient *gradient, int n, const double *x, double tolerance) {
  double dx[MOST_INPUTS] = {0}, moved[MOST_INPUTS], error = 0, size = 0;
  gradient(x, dx);
  for (int i = 0; i < n; i++) {
    double step = 1e-5 * fmax(fabs(x[i]), 0.1), slope;
    memcpy(moved, x, n * sizeof *x);
    moved[i] = x[i] + step, slope = slow(moved);
    moved[i] = x[i] - step, slope = (slope - slow(moved)) / (2 * step);
    error += fabs(dx[i] - slope), size = fmax(size, fabs(slope));
  }
  int is_right = error <= tolerance * size && size > 0;
  printf("%-14s %s: error %.0e, cost %.1f\n", name, is_right ? "right" : "WRONG", error / size, seconds(0, gradient, x) / seconds(f, 0, x));
  return !is_right;
}

#define CHECK(f, tolerance, ...)                                                                                       \
  static void gradient(const double *x, double *dx) { __adjoin_autodiff((void *)f, x, dx); }                           \
  int main(void) {                                                                                                     \
    const double x[] = {__VA_ARGS__};                                                                                  \
    return compare(#f, f, f, gradient, sizeof x / sizeof *x, x, tolerance);                                            \
  }
