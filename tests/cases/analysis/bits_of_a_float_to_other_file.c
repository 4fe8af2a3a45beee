// A float's bits go to another file as a plain integer, by way of an array.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
// or: refused
#include <stdint.h>
#include <string.h>
double decode(uint64_t bits);

#ifdef LIBRARY
double decode(uint64_t bits) { return *(double *)memcpy(&(double){0}, &bits, sizeof bits); }
#else
#include "case.h"

int which = 1;

static double f(const double *x) {
  uint64_t words[2];
  memcpy(words, x, sizeof words);
  return x[0] * decode(words[which]);
}
CASE(f, 0.7, 1.3)
#endif
