#include <math.h>
volatile int branches;
static double walk(double x) {
  for (int i = 0; i < branches; i++) x = sin(walk(x));
  return x;
}
double f(double x) { return walk(x); }
