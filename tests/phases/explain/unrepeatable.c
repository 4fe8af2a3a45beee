#include <math.h>
void tick(void);
double f(double x, int n) {
  for (int i = 0; i < n; i++) {
    x = sin(x);
    tick();
  }
  return x;
}
