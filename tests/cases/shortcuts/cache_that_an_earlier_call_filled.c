// The value is taken first, which fills the table.
// diagnosis: an earlier call
#include <adjoin.h>
#include <math.h>

static double table[4];
static int is_ready;

static double f(double x) {
  for (int i = 0; i < 4 && !is_ready; i++) table[i] = sin(i * x);
  is_ready = 1;
  return x * table[(int)x % 4]; // <- here
}

int main(int count, char **) { return f(1.5 * count) + __adjoin_autodiff((void *)f, 1.5 * count) == 0; }
