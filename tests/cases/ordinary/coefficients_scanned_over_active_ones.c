// What `sscanf` reads has no derivative, and what it fails to read keeps its own.
#include "case.h"

static double f(const double *x) {
  double a = x[0] * x[1], b = x[1] * x[1], kept = sin(x[0]), before = a * b;
  float narrow = x[0];
  char word[8];
  int count;
  if (sscanf("]ab 100% 3 9 0.5 2.5e0 1.5 end", "%7[]a-z] 100%% %d %*f %lf %4lg0 %f %lf", word, &count, &a, &b, &narrow, &kept) != 5)
    abort();
  a *= x[0], b += x[1];
  return before + count * a * b * narrow * kept;
}
CASE(f, 0.7, -0.2)
