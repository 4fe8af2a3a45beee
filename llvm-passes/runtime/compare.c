// Compares a gradient with central differences, for programs that check their own.
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tape.h"

typedef double Value(const double *x, void *context);

enum { STEPS = 18, MOST_LINES = 10 };
// Entries below this share of the largest are held to the absolute error of one that size.
static const double SMALL = 1e-3;

typedef struct {
  double slope, rounding;
} Estimate;

static double larger(double a, double b) { return a > b ? a : b; }

// The difference that agrees best with the one at the step before. Some step would be likely to flatter the gradient,
// so the choice does not look at that.
static Estimate estimate(Value *value, void *context, double *x, size_t i, double epsilon, double tolerance) {
  // A power of two moves a float exactly too.
  double centre = x[i], step = 1.0 / 16, previous = NAN, least_error = INFINITY;
  while (step * 32 <= fabs(centre) && step < 0x1p1000) step *= 2;
  Estimate best = {NAN, 0};
  for (int attempt = 0; attempt < STEPS; attempt++, step /= 4) {
    double y[4];
    for (int k = 0; k < 4; k++) x[i] = centre + (k < 2 ? k - 2 : k - 1) * step, y[k] = value(x, context);
    Estimate now = {(y[0] - y[3] + 8 * (y[2] - y[1])) / (12 * step), 2 * epsilon * (fabs(y[1]) + fabs(y[2])) / step};
    double error = fabs(now.slope - previous) + now.rounding;
    if (error < least_error) best = now, least_error = error;
    if (least_error <= larger(now.rounding, 0.1 * tolerance * fabs(best.slope))) break;
    previous = now.slope;
  }
  x[i] = centre;
  return best;
}

size_t __adjoin_compare(Value *value, void *context, size_t n, const double *x, const double *gradient, int is_single) {
  double epsilon = is_single ? __FLT_EPSILON__ : __DBL_EPSILON__, tolerance = is_single ? 1e-2 : 1e-6, floor = 0;
  double *moved = calloc(n + 1, sizeof *moved);
  Estimate *estimates = calloc(n + 1, sizeof *estimates);
  if (!moved || !estimates) __adjoin_stop("out of memory: cannot check a gradient");
  for (size_t i = 0; i < n; i++) moved[i] = x[i];
  for (size_t i = 0; i < n; i++) {
    estimates[i] = estimate(value, context, moved, i, epsilon, tolerance);
    floor = larger(SMALL * fabs(estimates[i].slope), floor);
  }
  size_t faults = 0;
  for (size_t i = 0; i < n; i++) {
    double slope = estimates[i].slope, size = larger(fabs(slope), floor), rounding = estimates[i].rounding;
    bool is_near = fabs(gradient[i] - slope) <= tolerance * size + rounding;
    bool is_hidden = rounding > 0.1 * size && (gradient[i] != 0 || slope != 0);
    if ((is_near && !is_hidden) || faults++ >= MOST_LINES) continue;
    fprintf(stderr, "adjoin: entry %zu of %zu in the gradient is %.9e, ", (NativeSize)i + 1, (NativeSize)n, gradient[i]);
    if (is_near) fputs("and differences cannot tell, since rounding hides the slope\n", stderr);
    else fprintf(stderr, "but finite differences give %.9e\n", slope);
  }
  if (faults > MOST_LINES) fprintf(stderr, "adjoin: ... and %zu more entries\n", (NativeSize)faults - MOST_LINES);
  free(moved), free(estimates);
  return faults;
}
