// Full-waveform inversion misfit: a long time loop, with an OpenMP region for each step.
#include "../workloads/workload.h"

static int side = 160, steps;

static void misfit(int m, int count, const double *restrict speed, double *restrict loss) {
  double *past = calloc(m * m, sizeof(double)), *now = calloc(m * m, sizeof(double)), total = 0;
  for (int t = 0; t < count; t++) {
#pragma omp parallel for
    for (int i = 1; i < m - 1; i++)
      for (int j = 1; j < m - 1; j++) {
        int at = i * m + j;
        double curvature = now[at - 1] + now[at + 1] + now[at - m] + now[at + m] - 4 * now[at];
        past[at] = 1.99 * now[at] - 0.99 * past[at] + speed[at] * speed[at] * curvature;
      }
    past[m / 2 * m + m / 2] += sin(0.15 * t);
    double *newest = past;
    past = now, now = newest;
    for (int j = 1; j < m - 1; j++) total += now[8 * m + j] * now[8 * m + j];
  }
  *loss = total;
  free(past), free(now);
}

static void loss(const double *x, double *y) { misfit(side, steps, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)misfit, side, steps, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  steps = 1500 * scale(argc, argv);
  if (argc > 2) side = atoi(argv[2]);
  size_t n = (size_t)side * side;
  return run((Workload){"wave", n, random_array(n, 0.45, 0.55), loss, gradient});
}
