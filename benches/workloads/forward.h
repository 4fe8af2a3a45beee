// Turns a workload into a benchmark of forward mode: compile it with `-include forward.h`.
//
// Its `gradient` then takes a direction in dx, and gives the slope along it in *dloss.
#pragma once
#include "workload.h"

#ifdef __cplusplus
extern "C"
#endif
void __enzyme_fwddiff(void *, ...);

__attribute__((noinline)) static int run_forward(Workload w) {
  void (*volatile loss_of)(const double *, double *) = w.loss;
  void (*volatile slope_of)(const double *, double *, double *, double *) = w.gradient;
  double *direction = random_array(w.n, -1, 1), *moved = random_array(w.n, 0, 0);
  double loss = 0, loss_again = 0, slope = 0, primal_s = INFINITY, forward_s = INFINITY, start = seconds();

  for (int i = 0; i < 3 || seconds() - start < 0.2; i++) {
    double t = seconds();
    loss_of(w.x, &loss);
    primal_s = fmin(primal_s, seconds() - t);
  }
  long primal_kib = peak_kib();

  start = seconds();
  for (int i = 0; i < 3 || seconds() - start < 0.5; i++) {
    double t = seconds();
    slope_of(w.x, direction, &loss_again, &slope);
    forward_s = fmin(forward_s, seconds() - t);
  }
  long extra_kib = peak_kib() - primal_kib;

  const double h = 1e-6, offset[4] = {-2, -1, 1, 2}, weight[4] = {1, -8, 8, -1};
  double expected = 0, nearby;
  for (int k = 0; k < 4; k++) {
    for (size_t i = 0; i < w.n; i++) moved[i] = w.x[i] + offset[k] * h * direction[i];
    loss_of(moved, &nearby);
    expected += weight[k] * nearby / (12 * h);
  }
  double error = fabs(slope - expected) / fabs(expected);
  int right = error < 1e-5 && fabs(loss_again - loss) <= 1e-9 * fabs(loss);
  printf("{\"name\": \"%s\", \"right\": %s, \"error\": %.1e, \"primal_s\": %.3e, "
         "\"gradient_s\": %.3e, \"extra_kib\": %ld}\n",
         w.name, right ? "true" : "false", isfinite(error) ? error : 1e300, primal_s, forward_s, extra_kib);
  free(direction), free(moved);
  return !right;
}

#define __enzyme_autodiff __enzyme_fwddiff
#define run run_forward
