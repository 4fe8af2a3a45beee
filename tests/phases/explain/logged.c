double f(double x, const int *order, int n) {
  double cells[64] = {0}, sum = 0;
  for (int k = 0; k < n; k++) {
    for (int i = 0; i < 64; i++) sum += cells[i] * cells[63 - i];
    cells[order[k]] = sum + x;
  }
  return sum;
}
