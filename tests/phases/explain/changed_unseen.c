// request: out const const
#include <math.h>
void refill(double *);
double f(double x, double *rates, int n) {
  for (int i = 0; i < n; i++) x = sin(x * rates[i]);
  refill(rates);
  return x;
}
