// std::lerp at its end, in a file that has no request and meets one only at the link.
// levels: -O2
// run: clang++-22 -std=c++20 $AD $O -flto -DLIBRARY -c $F -o $T/l.o && clang++-22 -std=c++20 $AD $LTO $INC $O $F $T/l.o -o $T/a && $T/a
// run: clang++-22 -std=c++20 $AD $O -DLIBRARY -S -emit-llvm $F -o $T/l.ll && ! grep 'call.*lerp' $T/l.ll
#include <cmath>
double blend(const double *x);

#ifdef LIBRARY
double blend(const double *x) { return std::lerp(x[0], x[1], x[2]); }
#else
#include "case.h"

static double f(const double *x) { return 2 * blend(x); }
CASE(f, 2, 5, 1)
#endif
