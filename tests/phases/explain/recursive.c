#include <math.h>
double f(double x, int depth) {
  double sum = 0;
  for (int i = 0; i < depth; i++) sum += sin(f(x, i));
  return sum + x;
}
