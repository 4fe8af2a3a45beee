// A handle to a workspace is an integer argument, which the function keeps in a struct.
#include <stdint.h>
#include "case.h"

typedef union { intptr_t handle; double *cells; } Slot;
static double pool[4];

__attribute__((noinline)) static double total(Slot *slot, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += slot->cells[i] * slot->cells[i];
  return sum;
}

__attribute__((noinline)) static double g(const double *x, intptr_t handle, int n) {
  Slot slot = {handle};
  for (int i = 0; i < n; i++) pool[i] = x[0] + i * x[1];
  return total(&slot, n);
}
static volatile intptr_t handle;
static double f(const double *x) { return g(x, handle, 4); }
static void gradient(const double *x, double *dx) { __enzyme_autodiff((void *)g, x, dx, handle, 4); }
int main(void) { return handle = (intptr_t)pool, check(f, gradient, (double[]){0.7, 1.3}, 2); }
