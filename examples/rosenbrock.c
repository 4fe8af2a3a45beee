// Rosenbrock's valley, whose minimum is 0 where every x is 1.
double rosenbrock(int n, const double *x) {
  double total = 0;
  for (int i = 0; i + 1 < n; i++) {
    double bend = x[i + 1] - x[i] * x[i];
    total += 100 * bend * bend + (1 - x[i]) * (1 - x[i]);
  }
  return total;
}
