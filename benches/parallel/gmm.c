// Log-likelihood of a Gaussian mixture with full covariances: its points are shared among OpenMP threads.
#include "../workloads/workload.h"

static int points, dim = 32, parts = 25;
static double *data;

// Per component: a log weight, a mean, log diagonal and strict lower triangle of the precision factor.
static int stride(int d) { return 1 + 2 * d + d * (d - 1) / 2; }

static void log_likelihood(int n, int d, int k, const double *restrict p,
                           const double *restrict sample, double *restrict loss) {
  double *diagonal = malloc(sizeof(double) * k * d), *offset = malloc(sizeof(double) * k);
  for (int c = 0; c < k; c++) {
    const double *q = p + c * stride(d);
    offset[c] = q[0];
    for (int j = 0; j < d; j++) {
      offset[c] += q[1 + d + j];
      diagonal[c * d + j] = exp(q[1 + d + j]);
    }
  }
  double total = 0;
#pragma omp parallel reduction(+ : total)
  {
    double *centred = malloc(sizeof(double) * d), *score = malloc(sizeof(double) * k);
#pragma omp for nowait
    for (int i = 0; i < n; i++) {
      for (int c = 0; c < k; c++) {
        const double *mean = p + c * stride(d) + 1, *row = mean + 2 * d;
        for (int j = 0; j < d; j++) centred[j] = sample[i * d + j] - mean[j];
        double distance = 0;
        for (int j = 0; j < d; row += j, j++) {
          double z = diagonal[c * d + j] * centred[j];
          for (int l = 0; l < j; l++) z += row[l] * centred[l];
          distance += z * z;
        }
        score[c] = offset[c] - 0.5 * distance;
      }
      double top = score[0], sum = 0;
      for (int c = 1; c < k; c++)
        if (score[c] > top) top = score[c];
      for (int c = 0; c < k; c++) sum += exp(score[c] - top);
      total += top + log(sum);
    }
    free(centred), free(score);
  }
  *loss = total;
  free(diagonal), free(offset);
}

static void loss(const double *x, double *y) { log_likelihood(points, dim, parts, x, data, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)log_likelihood, points, dim, parts, enzyme_dup, x, dx, enzyme_const,
                    data, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  points = 2000 * scale(argc, argv);
  if (argc > 2) dim = atoi(argv[2]);
  data = random_array((size_t)points * dim, -1, 1);
  size_t n = (size_t)parts * stride(dim);
  return run((Workload){"gmm", n, random_array(n, -0.3, 0.3), loss, gradient});
}
