// A damped, hardening spring. Writes its position after each of `n` steps.
void swing(int n, const double *start, const double *p, double *path) {
  double x = start[0], v = start[1];
  for (int i = 0; i < n; i++) {
    v -= 0.05 * (p[0] * x + p[1] * x * x * x + p[2] * v);
    path[i] = x += 0.05 * v;
  }
}
