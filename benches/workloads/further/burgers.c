// Viscous Burgers flow, stepped by a separate function with a flux array, and copied back after each step.
#include "../workload.h"

static int cells = 4000, steps;

__attribute__((noinline)) static void step(int n, double viscosity, const double *u, double *flux, double *next) {
  for (int i = 0; i < n - 1; i++) flux[i] = 0.25 * (u[i] * u[i] + u[i + 1] * u[i + 1]) - viscosity * (u[i + 1] - u[i]);
  next[0] = u[0], next[n - 1] = u[n - 1];
  for (int i = 1; i < n - 1; i++) next[i] = u[i] - 0.1 * (flux[i] - flux[i - 1]);
}

static void final_energy(int n, int count, const double *x, double *loss) {
  double *u = malloc(sizeof(double) * n), *flux = malloc(sizeof(double) * n), *next = malloc(sizeof(double) * n);
  memcpy(u, x + 1, sizeof(double) * n);
  for (int t = 0; t < count; t++) {
    step(n, x[0], u, flux, next);
    memcpy(u, next, sizeof(double) * n);
  }
  double total = 0;
  for (int i = 0; i < n; i++) total += u[i] * u[i];
  *loss = total;
  free(u), free(flux), free(next);
}

static void loss(const double *x, double *y) { final_energy(cells, steps, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)final_energy, cells, steps, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  steps = 10000 * scale(argc, argv);
  double *x = random_array(cells + 1, -0.5, 0.5);
  x[0] = 1;
  return run((Workload){"burgers", cells + 1, x, loss, gradient});
}
