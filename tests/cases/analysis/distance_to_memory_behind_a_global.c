// Active data is stored by way of its distance from a variable, and read through the global that points to it.
#include <adjoin.h>
#include <stdint.h>

double *scratch;
__attribute__((noinline)) static uintptr_t distance(double *from, double *to) { return (uintptr_t)to - (uintptr_t)from; }

static double f(double x) {
  double own[2] = {x, x};
  *(double *)((uintptr_t)own + distance(own, scratch)) = x * own[1];
  return *scratch;
}

int main(void) {
  double cell = 0;
  scratch = &cell;
  return __adjoin_autodiff((void *)f, 3.0) != 6;
}
