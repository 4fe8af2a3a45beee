// Newton's method, kinks at their ties, a table search, a hidden overflow and a second derivative.
// diagnosis: none
#include <adjoin.h>
#include <math.h>

static double table[1 << 16];

static double f(const double *x) {
  double root = 1, sum = 0, largest = x[2];
  while (fabs(root * root - x[0]) > 1e-13) root -= (root * root - x[0]) / (2 * root);
  for (int i = 0; i < 20000; i++) sum += sin(i * x[1]) > 0.3 ? 1e-4 * root : fmax(x[2], 0) + fabs(x[2]);
  for (int i = 2; i < 4; i++) largest = x[i] > largest ? x[i] : largest;
  int low = 0, high = 1 << 16;
  while (high - low > 1) *(table[(low + high) / 2] < x[1] ? &low : &high) = (low + high) / 2;
  return sum + largest + low * x[1] + 1 / (1 + exp(2000 * x[0]));
}

static double smooth(double x) { return x > 0 ? sqrt(x) * fabs(x) : 0; }
static double slope(double x) { return __adjoin_autodiff((void *)smooth, x); }

int main(void) {
  for (int i = 0; i < 1 << 16; i++) table[i] = i / 65536.0;
  double x[4] = {2.3, 0.7371, 0, 0}, dx[4] = {0};
  __adjoin_autodiff((void *)f, x, dx);
  return !(isfinite(__adjoin_fwddiff((void *)f, x, dx)) && __adjoin_fwddiff((void *)slope, 4.0, 1.0) == 0.375);
}
