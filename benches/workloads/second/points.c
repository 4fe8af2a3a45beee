// A Hessian product of a sum over points: each adds its squared distance from the nearest centre, softened. The loss
// is the squared length of that sum's gradient.
#include "second.h"

static int points, centres = 32, dimensions = 16;
static double *coordinates, *gradient, *d_gradient;

static void distortion(int n, int k, int d, const double *point, const double *centre, double *total) {
  double sum = 0;
  for (int p = 0; p < n; p++) {
    double least = INFINITY;
    for (int c = 0; c < k; c++) {
      double squared = 0;
      for (int i = 0; i < d; i++) squared += (point[p * d + i] - centre[c * d + i]) * (point[p * d + i] - centre[c * d + i]);
      if (squared < least) least = squared;
    }
    sum += sqrt(1 + least);
  }
  *total = sum;
}

static void steepness(int n, int k, int d, const double *point, const double *x, double *dx, double *y) {
  double total, seed = 1, sum = 0;
  for (int i = 0; i < k * d; i++) dx[i] = 0;
  __enzyme_autodiff((void *)distortion, n, k, d, enzyme_const, point, enzyme_dup, x, dx, enzyme_dup, &total, &seed);
  for (int i = 0; i < k * d; i++) sum += dx[i] * dx[i];
  *y = sum;
}

static void loss(const double *x, double *y) { steepness(points, centres, dimensions, coordinates, x, gradient, y); }

static void slope(const double *x, double *dx, double *y, double *dy) {
  __enzyme_fwddiff((void *)steepness, points, centres, dimensions, enzyme_const, coordinates, enzyme_dup, x, dx,
                   enzyme_dup, gradient, d_gradient, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  if (argc > 3) centres = atoi(argv[2]), dimensions = atoi(argv[3]);
  size_t n = centres * dimensions;
  double *x = random_array(n, -1, 1);
  points = 20000 * scale(argc, argv), coordinates = random_array(points * dimensions, -0.2, 0.3);
  gradient = random_array(n, 0, 0), d_gradient = random_array(n, 0, 0);
  // Each point lies near one centre, so that no small move changes a winner.
  for (int i = 0; i < points * dimensions; i++) coordinates[i] += x[i % n];
  return run((Workload){"points", n, x, loss, slope});
}
