// request: out const const
#include <math.h>
void refill(double *);
double f(double x, double *rates, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < 1000; k++)
      for (int j = 0; j < n; j++) x = sin(x * rates[j]);
  refill(rates);
  return x;
}
