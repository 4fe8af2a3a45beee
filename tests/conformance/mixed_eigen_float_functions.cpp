// The same in single precision, where Eigen has vector code for sin, cos and erf too.
#define TOLERANCE 2e-3
#define STEP 1e-2
#include <Eigen/Core>
#include "case.h"

static volatile int count = 19;

static double f(const double *x) {
  Eigen::ArrayXf a = Eigen::ArrayXf::LinSpaced(count, x[0], x[1] + 2);
  Eigen::ArrayXf b = (a * float(x[2])).exp() + (a + 1).log() * a.sqrt() + a.sin() * (2 * a).cos() + a.tanh() + a.rsqrt();
  return (b + a.pow(float(x[0])) + a.expm1()).mean();
}
CASE(f, 0.5, 1.2, 0.7)
