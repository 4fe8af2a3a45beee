// Recovers the four rates of a predator-prey model from observations, by differentiating an adaptive
// ODE solver as it stands: its step control, its rejected steps and its reused buffers.
//
//   clang-22 $(adjoin flags clang) -O2 examples/predator_prey.c -lm -o predator_prey
#include <adjoin.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SPECIES = 2, RATES = 4, OBSERVATIONS = 12 };

static const char *const RATE_NAMES[RATES] = {"prey birth", "predation", "predator growth", "predator death"};
static const double INTERVAL = 0.25, TOLERANCE = 1e-8;

static void slope(const double *rate, const double *u, double *du) {
  du[0] = rate[0] * u[0] - rate[1] * u[0] * u[1];
  du[1] = rate[2] * u[0] * u[1] - rate[3] * u[1];
}

// Advances u by `duration` with the Bogacki-Shampine pair of orders 3 and 2.
static void advance(const double *rate, double *u, double duration) {
  double step = duration, k[4][SPECIES], next[SPECIES];
  while (duration > 0) {
    step = fmin(step, duration);
    slope(rate, u, k[0]);
    for (int i = 0; i < SPECIES; i++) next[i] = u[i] + step / 2 * k[0][i];
    slope(rate, next, k[1]);
    for (int i = 0; i < SPECIES; i++) next[i] = u[i] + step * 3 / 4 * k[1][i];
    slope(rate, next, k[2]);
    for (int i = 0; i < SPECIES; i++) next[i] = u[i] + step * (2 * k[0][i] + 3 * k[1][i] + 4 * k[2][i]) / 9;
    slope(rate, next, k[3]);

    double error = 0;
    for (int i = 0; i < SPECIES; i++)
      error += fabs(step * (-5 * k[0][i] + 6 * k[1][i] + 8 * k[2][i] - 9 * k[3][i]) / 72);
    if (error > TOLERANCE) {
      step /= 2;
      continue;
    }
    memcpy(u, next, sizeof next);
    duration -= step;
    if (error < TOLERANCE / 16) step *= 2;
  }
}

static void simulate(const double *rate, double *path) {
  double u[SPECIES] = {2, 1};
  for (int t = 0; t < OBSERVATIONS; t++) {
    advance(rate, u, INTERVAL);
    memcpy(path + t * SPECIES, u, sizeof u);
  }
}

static double misfit(const double *rate, const double *observed) {
  double path[OBSERVATIONS * SPECIES], total = 0;
  simulate(rate, path);
  for (int i = 0; i < OBSERVATIONS * SPECIES; i++) total += pow(path[i] - observed[i], 2);
  return total / OBSERVATIONS;
}

// The plugin writes the body of this call. It returns the misfit and adds the gradient to d_rate.
static double misfit_and_gradient(const double *rate, double *d_rate, const double *observed) {
  return __adjoin_autodiff((void *)misfit, adjoin_primal_return, adjoin_dup, rate, d_rate, adjoin_const, observed);
}

static double finite_difference(const double *rate, int index, const double *observed) {
  const double step = 1e-6;
  double above[RATES], below[RATES];
  for (int i = 0; i < RATES; i++) above[i] = rate[i] + step * (i == index), below[i] = rate[i] - step * (i == index);
  return (misfit(above, observed) - misfit(below, observed)) / (2 * step);
}

int main(void) {
  const double truth[RATES] = {1.1, 0.6, 0.4, 0.9};
  double rate[RATES] = {0.8, 0.8, 0.6, 0.6}, gradient[RATES] = {0}, observed[OBSERVATIONS * SPECIES];
  int is_right = 1;
  simulate(truth, observed);

  misfit_and_gradient(rate, gradient, observed);
  printf("%-16s %12s %18s\n", "gradient", "adjoin", "finite difference");
  for (int i = 0; i < RATES; i++) {
    double expected = finite_difference(rate, i, observed);
    printf("%-16s %12.7f %18.7f\n", RATE_NAMES[i], gradient[i], expected);
    is_right &= fabs(gradient[i] - expected) < 1e-5;
  }

  // Gradient descent with momentum.
  printf("\n");
  double velocity[RATES] = {0};
  for (int iteration = 0; iteration <= 3000; iteration++) {
    memset(gradient, 0, sizeof gradient);
    double value = misfit_and_gradient(rate, gradient, observed);
    if (iteration % 750 == 0) printf("step %4d: misfit %.1e\n", iteration, value);
    for (int i = 0; i < RATES; i++) rate[i] += velocity[i] = 0.99 * velocity[i] - 0.0008 * gradient[i];
  }

  printf("\n%-16s %12s %18s\n", "rate", "fitted", "true");
  for (int i = 0; i < RATES; i++) {
    printf("%-16s %12.7f %18.7f\n", RATE_NAMES[i], rate[i], truth[i]);
    is_right &= fabs(rate[i] - truth[i]) < 1e-3;
  }
  return !is_right;
}
