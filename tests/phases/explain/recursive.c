#include <math.h>
double f(double x, int depth) {
  for (int i = 0; i < depth; i++) x = sin(f(x, i));
  return x;
}
