#include <math.h>
double f(double x, int n) {
  for (int i = 0; i < n; i++) x = sin(x);
  return x;
}
