void f(double *x, int n) {
  for (int k = 0; k < n; k++) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) x[n + i] += x[j] * x[2 * n + j + k];
    x[k] = x[n + k];
    *(volatile int *)&n;
  }
}
