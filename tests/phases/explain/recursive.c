#include <math.h>
int branches;
static double walk(const double *above, int depth) {
  double x = *above;
  for (int i = 0; depth && i < branches; i++) x = sin(walk(&x, depth - 1));
  return x;
}
double f(double x, int depth) { return walk(&x, depth); }
