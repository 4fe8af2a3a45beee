// A bilevel problem. For each of many sites, gradient descent finds the nearest point of rest among a few springs.
// The loss is where those points lie, and its slope passes through every step of the descent.
#include <vector>

#include "second.h"

static double energy(int count, int dimensions, const double *springs, const double *site, const double *point) {
  const double *stiffness = springs, *anchors = springs + count;
  double total = 0;
  for (int s = 0; s < count; s++) {
    double squared = 0;
    for (int k = 0; k < dimensions; k++) {
      double gap = point[k] - anchors[s * dimensions + k] - site[k];
      squared += gap * gap;
    }
    total += stiffness[s] * sqrt(1 + squared);
  }
  return total;
}

static void settle(int sites, int count, int dimensions, const double *places, const double *springs, double *total) {
  *total = 0;
  for (int i = 0; i < sites; i++) {
    std::vector<double> point(dimensions), slope(dimensions);
    for (int step = 0; step < 50; step++) {
      for (double &each : slope) each = 0;
      __enzyme_autodiff((void *)energy, count, dimensions, enzyme_const, springs, enzyme_const, places + i * dimensions,
                        enzyme_dup, point.data(), slope.data());
      for (int k = 0; k < dimensions; k++) point[k] -= 0.1 * slope[k];
    }
    for (double each : point) *total += each * each;
  }
}

static int sites, count = 4, dimensions = 2;
static double *places;

static void loss(const double *x, double *y) { settle(sites, count, dimensions, places, x, y); }

static void slope(const double *x, double *dx, double *y, double *dy) {
  __enzyme_fwddiff((void *)settle, sites, count, dimensions, enzyme_const, places, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  if (argc > 3) count = atoi(argv[2]), dimensions = atoi(argv[3]);
  sites = 4000 * scale(argc, argv), places = random_array(sites * dimensions, -1, 1);
  size_t n = count * (dimensions + 1);
  return run({"descent", n, random_array(n, 0.5, 1.5), loss, slope});
}
