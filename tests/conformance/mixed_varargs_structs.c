// Passes structs, pointers and long doubles through a va_list that is copied and handed on.
#include <stdarg.h>
#include "case.h"

typedef struct { double a; long n; } Small;
typedef struct { double v[3]; const double *p; } Large;

static double fold(const char *kinds, va_list list) {
  double sum = 1;
  for (; *kinds; kinds++) {
    if (*kinds == 'd') sum *= va_arg(list, double);
    if (*kinds == 'L') sum += sinl(va_arg(list, long double));
    if (*kinds == 'i') sum += va_arg(list, int);
    if (*kinds == 'p') *va_arg(list, double *) *= sum;
    if (*kinds == 's') { Small s = va_arg(list, Small); sum += s.a * s.n; }
    if (*kinds == 'l') { Large l = va_arg(list, Large); sum += l.v[2] * *l.p; }
  }
  return sum;
}

static double twice(const char *kinds, ...) {
  va_list list, again;
  va_start(list, kinds);
  va_copy(again, list);
  double result = fold(kinds, list);
  result *= fold(kinds, again);
  va_end(list), va_end(again);
  return result;
}

static double f(const double *x) {
  double out = x[2];
  double result = twice("dLisplp", x[0], (long double)x[1], 2, (Small){x[2], 3}, &out, (Large){{1, 2, x[1]}, x}, &out);
  return result + log(out);
}
CASE(f, 0.5, 1.2, 0.7)
