// A library keeps the address of the very array that is differentiated, and reads it later unasked.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
void make_plan(const double *input);
double execute(void);

#ifdef LIBRARY
static const double *kept;
void make_plan(const double *input) { kept = input; }
double execute(void) { return kept[0] * kept[1]; }
#else
#include <adjoin.h>

static double f(const double *x) { return x[0] + execute(); }

int main(void) {
  double x[] = {2, 3}, dx[2] = {0};
  make_plan(x);
  __adjoin_autodiff((void *)f, x, dx);
  return dx[0] != 4 || dx[1] != 2;
}
#endif
