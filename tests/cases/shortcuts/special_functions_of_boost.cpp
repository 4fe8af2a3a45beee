// Boost.Math's functions at the points where they take shortcuts.
// levels: -O1
#include <boost/math/distributions/gamma.hpp>
#include <boost/math/special_functions/bessel.hpp>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/ellint_1.hpp>
#include <boost/math/special_functions/expint.hpp>
#include <boost/math/special_functions/zeta.hpp>

#include "special.h"

namespace math = boost::math;

int main() {
  AT(3, math::tgamma(x)) AT(2, math::lgamma(x)) AT(1, math::digamma(x)) AT(1, math::trigamma(x)) AT(1, math::beta(x, 2 * x))
  AT(2, math::gamma_p(x, x + 1)) AT(1, math::gamma_q(2, x)) AT(2, math::tgamma(x, x)) AT(2, math::tgamma_lower(x, x))
  AT(0.5, math::ibeta(2 * x, 4 * x, x)) AT(0, math::erf(x)) AT(0, math::erf_inv(x)) AT(1, math::erfc_inv(x))
  AT(1, math::expint(x)) AT(2, math::zeta(x)) AT(1, math::cyl_bessel_j(1, x)) AT(1, math::cyl_bessel_i(x, x))
  AT(1, math::cyl_bessel_k(1, x)) AT(1, math::sph_bessel(1, x)) AT(0.5, math::ellint_1(x))
  AT(0, math::log1p(x) + math::expm1(x)) AT(1, math::cdf(math::gamma_distribution<>(2 * x, x), 3.0))
  return wrong;
}
