// The caller keeps its parameters behind a global pointer too, and the model reads some of them that way.
// or: refused
#include <adjoin.h>

static double *parameters;

static double f(const double *x) { return x[0] * parameters[1]; }

int main(void) {
  double x[2] = {2, 3}, d[2] = {0};
  parameters = x;
  __adjoin_autodiff((void *)f, x, d);
  return d[0] != 3 || d[1] != 2;
}
