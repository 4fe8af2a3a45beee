// A shrunk random program: a recursive function passes one array for all its pointers, and moves floats within it.
#include "../random/harness.h"
#include "../random/support.h"

static double p8935_global[LENGTH];
static Helper p8935_f1;
static Helper *const p8935_helpers[] = {p8935_f1};

static double p8935_f1(double *a, double *b, const double *c, double s, int n, Record *shared, int depth) {
  double sum = 0;
  double v0 = s;
  double v1 = a[1];
  unsigned k1 = n + 1;
  double *cursor1 = b;
  Record records[2] = {{n, 0.5f, s, c}, {3, 0.25f, 0.6, b, {a[0], 0.1}}};
  Cell cells[2] = {{WHOLE, {.whole = n}}, {REAL, {.real = s}}};
  memmove(a + 0, a + 1, n * sizeof(double));
  sum += (v0 + (cell_value(&cells[1u & 1]) * cell_value(&cells[7u & 1])));
  if (depth > 0) { double result = p8935_f1(cursor1, cursor1, cursor1, ((0.125 * (7u & 7)) * v1), n, records, depth - 1); b[k1 % LENGTH] = result; }
  sum += (v1 + sin(cursor1[0]));
  return sin(sum);
}

NOINLINE static double p8935_f0(double *a, double *b, const double *c, double s, int n) {
  double sum = 0;
  double v0 = s;
  double stack1[LENGTH] = {0.4, -0.9, 0.2};
  double *cursor1 = b;
  Record records[2] = {{n, 0.5f, s, c}, {3, 0.25f, 0.6, b, {a[0], 0.1}}};
  { double result = p8935_f1(b, stack1, table, cursor1[0], n, records, 2); v0 = result; }
  sum += 0.50;
  return sum;
}
PROGRAM(p8935, 8935u, DOUBLE, DISTINCT)

int main(void) {
  check_p8935();
  return finish();
}
