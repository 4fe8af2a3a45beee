double f(double *x, int n) {
  double sum = 0;
  for (int k = 0; k < n; k++) {
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    x[k] = sum;
  }
  return sum;
}
