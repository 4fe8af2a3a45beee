// Functions of libstdc++ and libc++ at the points where their code takes a shortcut, against one-sided differences.
// run: clang++-22 -std=c++20 $AD $O -g $F -o $T/a && $T/a
// run: clang++-22 -std=c++20 -stdlib=libc++ $AD $O $F -o $T/a && $T/a
#include <adjoin.h>
#include <algorithm>
#include <cmath>
#include <complex>
#include <cstdio>
#include <numeric>

using Complex = std::complex<double>;
using Function = double(const double *);
static int faults;

static double mixed(Complex z) { return z.real() + 2 * z.imag(); }
#define Z Complex(x[0], x[1])

template <Function f> double slope(const double *x, const double *along) { return __adjoin_fwddiff((void *)f, x, along); }

// Differences step away from the point in each input that `steps` moves.
template <Function f> void check(const char *name, std::initializer_list<double> point, std::initializer_list<double> steps) {
  static volatile double zero = 0;
  double x[3] = {}, dx[3] = {};
  std::transform(point.begin(), point.end(), x, [](double number) { return number - zero; });
  __adjoin_autodiff((void *)f, x, dx);
  for (size_t i = 0; i < steps.size(); i++) {
    double h = 1e-4 * steps.begin()[i], moved[3] = {x[0], x[1], x[2]}, along[3] = {}, expected = 0;
    if (h == 0) continue;
    for (double weight : {-11, 18, -9, 2}) expected += weight * f(moved) / (6 * h), moved[i] += h;
    along[i] = 1;
    for (double got : {dx[i], slope<f>(x, along)})
      if (!(std::abs(got - expected) < 1e-4 * std::abs(expected) + 1e-7))
        faults++, std::printf("wrong: %s at %g has slope %g by input %zu, not %g\n", name, x[0], got, i, expected);
  }
}

#define FUNCTION(name, body) static double name(const double *x) { return body; }
#define CHECK(name, ...) check<name>(#name, __VA_ARGS__)

FUNCTION(blend, std::lerp(x[0], x[1], x[2]) + std::lerp((long double)x[0], (long double)x[1], (long double)x[2]))
FUNCTION(middle, std::midpoint(x[0], x[1]) + std::hypot(x[0], x[1], x[2]))
FUNCTION(power, mixed(std::pow(Z, x[2])))
FUNCTION(exponentials, mixed(std::exp(Z) + 3.0 * std::cosh(Z) + std::sqrt(Z + 1.0) + std::log(Z + 2.0)))
FUNCTION(inverses, mixed(std::asin(Z) + 3.0 * std::acos(Z) + 5.0 * std::atan(Z) + 7.0 * std::asinh(Z) + 11.0 * std::atanh(Z)))
FUNCTION(area_cosine, mixed(std::acosh(Z)))
FUNCTION(hermite, std::hermite(3, x[0]))
FUNCTION(extremes, std::max(x[0], x[1]) + 2 * std::min(x[0], x[2]) + 4 * std::clamp(x[2], x[1], 5.0))
FUNCTION(narrow_exponential, std::exp(std::complex<float>(x[0], x[1])).imag() + std::pow(std::complex<float>(1, x[1]), 2.5f).imag())
FUNCTION(wide_power, std::pow(std::complex<long double>(x[0], x[1]), 1.5L).imag())

#ifdef __GLIBCXX__
FUNCTION(legendre, std::legendre(4, x[0]) + std::assoc_legendre(5, 2, x[0]) + std::assoc_legendre(3, 0, x[0]))
FUNCTION(harmonic, std::sph_legendre(3, 1, x[0]))
FUNCTION(laguerre, std::laguerre(3, x[0]) + std::assoc_laguerre(4, 2, x[0]))
FUNCTION(bessel, std::cyl_bessel_j(1, x[0]) + 3 * std::cyl_bessel_i(1, x[0]) + std::sph_bessel(1, x[0]))
FUNCTION(zeta, std::riemann_zeta(x[0]))
#endif

int main() {
  CHECK(blend, {2, 5, 1}, {1, 1, 1}), CHECK(blend, {2, 5, 0}, {1, 1, 1}), CHECK(blend, {3, 3, 0.25}, {1, 1, 1});
  CHECK(middle, {0, 2, 2}, {1, 1, 1});
  CHECK(power, {0.7, 0, 1.5}, {1, 1, 1});
  CHECK(exponentials, {0.5, 0}, {1, 1}), CHECK(exponentials, {0, 0}, {1, 1});
  CHECK(inverses, {0.5, 0}, {1, 1}), CHECK(inverses, {0, 0.5}, {1, 1}), CHECK(inverses, {0, 0}, {1, 1});
  CHECK(area_cosine, {0.5, 0}, {1, 1}), CHECK(area_cosine, {2, 0}, {1, 1});
  CHECK(hermite, {0}, {1});
  CHECK(wide_power, {0.7, 0}, {1, 1});
  CHECK(narrow_exponential, {0, 0}, {0, 1});
#ifdef __GLIBCXX__
  CHECK(power, {0, 0, 1}, {1, 1});
  CHECK(legendre, {1}, {-1}), CHECK(legendre, {-1}, {1});
  CHECK(harmonic, {0}, {10});
  CHECK(laguerre, {0}, {1}), CHECK(bessel, {0}, {1});
  CHECK(zeta, {0}, {1}), CHECK(zeta, {-2}, {1}), CHECK(zeta, {-4}, {1});
#endif
  double tie[] = {1, 1, 1}, shares[3] = {};
  __adjoin_autodiff((void *)extremes, tie, shares);
  if (shares[0] != 1.5 || shares[1] != 2.5 || shares[2] != 3)
    faults++, std::printf("wrong: ties give %g, %g and %g\n", shares[0], shares[1], shares[2]);
  return faults ? 1 : (std::puts("right"), 0);
}
