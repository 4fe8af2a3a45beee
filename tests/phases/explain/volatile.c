#include <math.h>
volatile int stop;
double f(double x) {
  while (!stop) x = sin(x);
  return x;
}
