// Nothing but the inactive call shows that the argument holds floats.
#include <adjoin.h>

__attribute__((annotate("adjoin_inactive"))) static void refill(double *x, int n) {
  for (int i = 0; i < n; i++) x[i] = i;
}
static void f(double *x, int n) { refill(x, n); }

int main(int count, char **words) {
  double x[3] = {1, 2, 3}, dx[3] = {1, 1, 1};
  __adjoin_autodiff((void *)f, x, dx, count + 1);
  return dx[0] != 0 || dx[1] != 0 || dx[2] != 1;
}
