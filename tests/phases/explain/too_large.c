#include <math.h>
#define FOUR(code) code code code code
double f(double x, unsigned state, int n) {
  for (int i = 0; i < n; i++) {
    FOUR(FOUR(FOUR(FOUR(FOUR(FOUR(state = (state ^ state >> 7) * 5; state += state * state;))))))
    x = sin(x + state);
  }
  return x;
}
