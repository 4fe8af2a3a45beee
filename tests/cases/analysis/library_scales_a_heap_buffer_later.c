// A library was handed a heap buffer at start-up, and scales it in place when it is called with no arguments.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
void attach(double *buffer), scale(void);

#ifdef LIBRARY
static double *attached;
void attach(double *buffer) { attached = buffer; }
void scale(void) { attached[0] *= 3; }
#else
#include "case.h"

static double *buffer;

__attribute__((constructor)) static void start_up(void) { attach(buffer = malloc(sizeof *buffer)); }

static double f(const double *x) {
  buffer[0] = x[0] * x[1];
  scale();
  return buffer[0];
}
CASE(f, 0.7, 1.3)
#endif
