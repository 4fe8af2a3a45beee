// The functions of std::complex in three precisions, and the special functions of <cmath>.
#include <cmath>
#include <complex>
#include <vector>
#include "case.h"

template <class T> static double survey(const double *x) {
  using C = std::complex<T>;
  std::vector<C> z{C(x[0], x[1]), std::polar<T>(x[1], x[2])};
  z.push_back(std::pow(z[0], z[1]) / std::sqrt(z[1]) + std::pow(z[0], 3));
  z.push_back(std::log(z[0]) * std::tanh(z[1]) + std::acos(z[0]) - std::asinh(z[1]) + std::log10(z[2]));
  return std::abs(z[2]) + std::arg(z[3]) + std::norm(std::conj(z[3]) * std::exp(z[0]) + std::proj(z[1]));
}

static double f(const double *x) {
  double special = std::beta(x[0], x[1]) + std::legendre(3, x[0]) + std::hypot(x[0], x[1], x[2]) + std::comp_ellint_1(x[2]);
  return survey<double>(x) + survey<long double>(x) + 1e-5 * survey<float>(x) + special;
}
CASE(f, 0.5, 1.2, 0.7)
