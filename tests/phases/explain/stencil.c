void f(double *restrict y, const double *restrict x, int n) {
  for (int i = 1; i < n - 1; i++) y[i] = x[i - 1] - 2 * x[i] + x[i + 1];
}
