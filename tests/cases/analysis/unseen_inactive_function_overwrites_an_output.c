// An inactive function in another file writes over an element in the middle of the caller's array.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
void impose(double *u);

#ifdef LIBRARY
void impose(double *u) { u[2] = 0.25; }
#else
#include <adjoin.h>

ADJOIN_INACTIVE_FUNCTION(impose);

static double f(double x, double *u, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) u[i] = x * x;
  impose(u);
  for (int i = 0; i < n; i++) sum += u[i];
  return sum;
}

int main(void) {
  double u[4], du[4] = {0};
  volatile int n = 4;
  return __adjoin_autodiff((void *)f, 3.0, u, du, n) != 18;
}
#endif
