// Gradient descent aims a charged particle at a target, through a simulation of its flight. The loss is the aim
// that it finds, and its slope is with respect to the charges.
#include "second.h"

static int charges = 3, flight_steps = 200, descent_steps;

static double miss(double aim, const double *charge) {
  double x = 0, y = 0, vx = 1, vy = aim;
  for (int step = 0; step < flight_steps; step++) {
    double ax = 0, ay = 0;
    for (int c = 0; c < charges; c++) {
      double dx = x - charge[3 * c], dy = y - charge[3 * c + 1] - 1, squared = dx * dx + dy * dy + 0.5;
      double force = charge[3 * c + 2] / (squared * sqrt(squared));
      ax += force * dx, ay += force * dy;
    }
    vx += 0.01 * ax, vy += 0.01 * ay, x += 0.01 * vx, y += 0.01 * vy;
  }
  return y * y;
}

static void miss_of(const double *aim, const double *charge, double *result) { *result = miss(*aim, charge); }

static void loss(const double *charge, double *y) {
  double aim = 0;
  for (int step = 0; step < descent_steps; step++) {
    double d_aim = 0, result, seed = 1;
    __enzyme_autodiff((void *)miss_of, enzyme_dup, &aim, &d_aim, enzyme_const, charge, enzyme_dup, &result, &seed);
    aim -= 0.001 * d_aim;
  }
  *y = aim;
}

static void slope(const double *x, double *dx, double *y, double *dy) {
  __enzyme_fwddiff((void *)loss, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  if (argc > 3) charges = atoi(argv[2]), flight_steps = atoi(argv[3]);
  descent_steps = 1000 * scale(argc, argv);
  return run((Workload){"trajectory", 3 * charges, random_array(3 * charges, 0.2, 1), loss, slope});
}
