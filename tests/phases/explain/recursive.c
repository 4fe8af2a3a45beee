#include <math.h>
static double walk(double x, int depth) {
  for (int i = 0; i < depth; i++) x = sin(walk(x, i));
  return x;
}
volatile int depth;
double f(double x) { return walk(x, depth); }
