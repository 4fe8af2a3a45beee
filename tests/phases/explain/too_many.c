#include <math.h>
#define LOOP for (int i = 0; i < n; i++) x = sin(x);
#define FOUR LOOP LOOP LOOP LOOP
double f(double x, int n) {
  FOUR FOUR FOUR
  LOOP
  return x;
}
