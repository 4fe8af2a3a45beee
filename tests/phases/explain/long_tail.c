#include <math.h>
volatile int flag;
#define FOUR(code) code code code code
double f(const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += pow(x[i], tanh(x[i]));
  FOUR(FOUR(FOUR(if (flag) flag = 2;)))
  return sum;
}
