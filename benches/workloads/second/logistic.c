// A Hessian product of a logistic regression. The loss is the squared length of its gradient.
#include "second.h"

static int rows, columns = 24;
static double *features, *labels, *gradient, *d_gradient;

static void likelihood(int n, int d, const double *feature, const double *label, const double *weight, double *total) {
  double sum = 0;
  for (int r = 0; r < n; r++) {
    double margin = 0;
    for (int c = 0; c < d; c++) margin += weight[c] * feature[r * d + c];
    sum += log1p(exp(-label[r] * margin));
  }
  *total = sum / n;
}

static void steepness(int n, int d, const double *feature, const double *label, const double *x, double *dx, double *y) {
  double total, seed = 1, sum = 0;
  for (int c = 0; c < d; c++) dx[c] = 0;
  __enzyme_autodiff((void *)likelihood, n, d, enzyme_const, feature, enzyme_const, label, enzyme_dup, x, dx,
                    enzyme_dup, &total, &seed);
  for (int c = 0; c < d; c++) sum += dx[c] * dx[c];
  *y = sum;
}

static void loss(const double *x, double *y) { steepness(rows, columns, features, labels, x, gradient, y); }

static void slope(const double *x, double *dx, double *y, double *dy) {
  __enzyme_fwddiff((void *)steepness, rows, columns, enzyme_const, features, enzyme_const, labels, enzyme_dup, x, dx,
                   enzyme_dup, gradient, d_gradient, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  if (argc > 2) columns = atoi(argv[2]);
  rows = 200000 * scale(argc, argv);
  features = random_array((size_t)rows * columns, -1, 1), labels = random_array(rows, -1, 1);
  gradient = random_array(columns, 0, 0), d_gradient = random_array(columns, 0, 0);
  return run((Workload){"logistic", columns, random_array(columns, -1, 1), loss, slope});
}
