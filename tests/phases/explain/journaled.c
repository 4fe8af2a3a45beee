#include <math.h>
volatile int stop;
void tick(void);
double f(double x) {
  while (!stop) {
    x = sin(x);
    tick();
  }
  return x;
}
