// The argument is an array of tagged unions, which hold a float, a count or a pointer.
#include "case.h"

typedef struct { int tag; union { double number; long count; const double *elsewhere; }; } Value;

__attribute__((noinline)) static double number_of(Value value) {
  return value.tag == 0 ? value.number : value.tag == 1 ? value.count : *value.elsewhere;
}

static double product(const Value *values, int count) {
  double result = 1;
  for (int i = 0; i < count; i++) result *= 1 + number_of(values[i]);
  return result;
}

static double f(const double *x) {
  return product((Value[]){{0, .number = x[0]}, {1, .count = 3}, {2, .elsewhere = x + 1}}, 3);
}

static void gradient(const double *x, double *dx) {
  Value values[] = {{0, .number = x[0]}, {1, .count = 3}, {2, .elsewhere = x + 1}}, shadows[] = {{0}, {0}, {2, .elsewhere = dx + 1}};
  __enzyme_autodiff((void *)product, values, shadows, 3);
  dx[0] += shadows[0].number;
  if (shadows[1].count || shadows[2].elsewhere != dx + 1) dx[0] = NAN;
}
CASE_WITH(f, gradient, 0.5, 1.2)
