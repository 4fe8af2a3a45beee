// Eigen's own vectorised exp, log, tanh and others, which work on the bits of floats.
#include <Eigen/Core>
#include "case.h"

static volatile int count = 19;

static double f(const double *x) {
  Eigen::ArrayXd a = Eigen::ArrayXd::LinSpaced(count, x[0], x[1] + 2);
  Eigen::ArrayXd b = (a * x[2]).exp() + (a + 1).log() * a.sqrt() + (-a).abs().pow(x[0]) + a.tanh() + a.rsqrt();
  return (b - b.maxCoeff()).exp().sum() + (a > 1).select(b, a.inverse()).log1p().mean() + b.matrix().stableNorm();
}
CASE(f, 0.5, 1.2, 0.7)
