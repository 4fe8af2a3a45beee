#include <math.h>
#define TEN(code) code code code code code code code code code code
double f(double x, int n) {
  TEN(TEN(for (int i = 0; i < n; i++) x = sin(x);))
  for (int i = 0; i < n; i++) x = cos(x);
  return x;
}
