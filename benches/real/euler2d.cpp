// The momentum of a blast in euler2d, a Kokkos mini-app for gas dynamics, by the fields that it starts from.
#include "HydroRun.h"
#include "check.h"

using euler2d::HydroRun;

static double momentum(HydroRun &run, const double *x) {
  const int width = run.U.extent(0), height = run.U.extent(1);
  for (int i = 0; i < width; i++)
    for (int j = 0; j < height; j++) {
      double bump = exp(-x[0] * 0.01 * ((i - 61.3) * (i - 61.3) + (j - 90.2) * (j - 90.2)));
      run.U(i, j, euler2d::ID) = 1 + 0.1 * x[1] * bump + 1e-4 * i, run.U(i, j, euler2d::IP) = 1 + x[2] * bump + 1e-4 * j;
      run.U(i, j, euler2d::IU) = 0.1 + 1e-4 * j, run.U(i, j, euler2d::IV) = 0.2 - 1e-4 * i;
    }
  for (int step = 0; step < 10; step++) run.godunov_unsplit(step, run.compute_dt(step % 2));
  double sum = 0;
  for (int i = 2; i < width - 2; i++)
    for (int j = 2; j < height - 2; j++) sum += run.U(i, j, euler2d::IU) * run.U(i, j, euler2d::IU);
  return sum;
}

static HydroRun *run, *shadow;
static double blast(const double *x) { return momentum(*run, x); }

static void gradient(const double *x, double *dx) {
  for (auto field : {shadow->U, shadow->U2, shadow->Q, shadow->Fluxes_x, shadow->Fluxes_y}) Kokkos::deep_copy(field, 0);
  __adjoin_autodiff((void *)momentum, run, shadow, x, dx);
}

int main() {
  Kokkos::ScopeGuard kokkos;
  ConfigMap settings("euler2d/src/test_blast.ini");
  euler2d::HydroParams parameters;
  parameters.setup(settings);
  HydroRun made(parameters, settings), made_again(parameters, settings);
  run = &made, shadow = &made_again;
  const double x[] = {1.1, 0.7, 0.9};
  return compare("blast", blast, blast, gradient, 3, x, 1e-4);
}
