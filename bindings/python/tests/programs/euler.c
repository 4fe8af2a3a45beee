void slope(int n, double t, const double *u, const double *weights, double *du);

void euler(int n, const double *weights, double *u) {
  for (int step = 0; step < 5; step++) {
    double du[n];
    slope(n, 0.1 * step, u, weights, du);
    for (int i = 0; i < n; i++) u[i] += 0.1 * du[i];
  }
}
