#include <math.h>
#include <stdlib.h>
double f(double x, int n, unsigned long alignment) {
  for (int i = 0; i < n; i++) {
    union {
      double real;
      float single;
    } *own = aligned_alloc(alignment, n * sizeof *own);
    for (int k = 0; k < n; k++)
      if (k % 2) own[k].real = x;
      else own[k].single = x;
    x = sin(own[i | 1].real + own[i & ~1].single);
    free(own);
  }
  return x;
}
