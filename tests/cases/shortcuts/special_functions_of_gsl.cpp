// GSL's functions at the points where they take shortcuts, from its shared library.
// run: clang++-22 $AD $INC $O -g $F -lgsl -o $T/a && $T/a && adjoin explain $F --fn with_status -- $INC | grep 'gsl_sf_gamma.*mathematical'
// levels: -O2
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_math.h>
#include <gsl/gsl_sf.h>

#include "special.h"

static double with_status(double x) {
  gsl_sf_result result;
  return gsl_sf_gamma_e(x, &result) ? 0 : result.val + result.err;
}

static double bessel(double x) { return gsl_sf_bessel_K0(x) * gsl_sf_gamma(x); }

int main() {
  AT(3, gsl_sf_gamma(x)) AT(2, gsl_sf_lngamma(x)) AT(-1, gsl_sf_gammainv(x)) AT(3, gsl_sf_gammainv(x)) AT(1, gsl_sf_psi(x))
  AT(2, gsl_sf_psi_1(x)) AT(1, gsl_sf_psi_n(2, x)) AT(2, gsl_sf_beta(x, 2 * x)) AT(1, gsl_sf_lnbeta(x, 3))
  AT(2, gsl_sf_gamma_inc_P(x, x + 1)) AT(1, gsl_sf_gamma_inc_Q(2, x)) AT(2, gsl_sf_gamma_inc(x, x))
  AT(0.5, gsl_sf_beta_inc(4 * x, 2 * x, x)) AT(0, gsl_sf_erf(x)) AT(1, gsl_sf_erfc(x)) AT(3, gsl_sf_log_erfc(x))
  AT(1, gsl_sf_erf_Z(x)) AT(0, gsl_sf_erf_Q(x)) AT(0, gsl_sf_dawson(x)) AT(0, gsl_sf_lambert_W0(x))
  AT(-0.2, gsl_sf_lambert_Wm1(x)) AT(1, gsl_sf_expint_Ei(x)) AT(1, gsl_sf_expint_E1(x)) AT(1, gsl_sf_expint_En(2, x))
  AT(1, gsl_sf_expint_En(0, x)) AT(0, gsl_sf_Si(x)) AT(1, gsl_sf_Ci(x)) AT(2, gsl_sf_zeta(x)) AT(3, gsl_sf_zetam1(x))
  AT(1, gsl_sf_bessel_J0(x)) AT(0, gsl_sf_bessel_J1(x)) AT(2, gsl_sf_bessel_Jn(2, x)) AT(1, gsl_sf_bessel_Y0(x))
  AT(1, gsl_sf_bessel_Y1(x)) AT(2, gsl_sf_bessel_Yn(2, x)) AT(1, gsl_sf_bessel_Jnu(x, 2 * x))
  AT(1.5, gsl_sf_bessel_Ynu(x, 2 * x)) AT(0, gsl_sf_bessel_In(1, x)) AT(1, gsl_sf_bessel_Inu(x, x))
  AT(1, gsl_sf_bessel_Kn(2, x)) AT(1, gsl_sf_bessel_Knu(x, x)) AT(-1, gsl_sf_bessel_In_scaled(2, x))
  AT(1, gsl_sf_bessel_Inu_scaled(0.5, x)) AT(1, gsl_sf_bessel_Kn_scaled(2, x)) AT(1, gsl_sf_bessel_Knu_scaled(0.5, x))
  AT(1, gsl_sf_bessel_I0(x)) AT(1, gsl_sf_bessel_I1(x)) AT(1, gsl_sf_bessel_K0(x)) AT(1, gsl_sf_bessel_K1(x))
  AT(1, gsl_sf_bessel_I0_scaled(x)) AT(1, gsl_sf_bessel_I1_scaled(x)) AT(1, gsl_sf_bessel_K0_scaled(x))
  AT(1, gsl_sf_bessel_K1_scaled(x)) AT(1, gsl_sf_bessel_j0(x)) AT(1, gsl_sf_bessel_j1(x)) AT(1, gsl_sf_bessel_j2(x))
  AT(2, gsl_sf_bessel_jl(3, x)) AT(2, gsl_sf_bessel_yl(0, x)) AT(0.5, gsl_sf_legendre_Pl(4, x))
  AT(0, gsl_sf_airy_Ai(x + 0.5, 0)) AT(0, gsl_sf_airy_Bi(x + 0.5, 0)) AT(0, gsl_sf_airy_Ai_deriv(x + 0.5, 0))
  AT(0, gsl_sf_airy_Bi_deriv(x + 0.5, 0)) AT(0.5, gsl_sf_ellint_Kcomp(x, 0)) AT(0.5, gsl_sf_ellint_Ecomp(x, 0))
  AT(0, gsl_sf_exp(x)) AT(1, gsl_sf_log(x)) AT(0, gsl_sf_sin(x)) AT(1, gsl_sf_cos(x)) AT(0, gsl_sf_log_1plusx(x))
  AT(0, gsl_sf_expm1(x)) AT(1, gsl_sf_hypot(x, 0)) AT(1, gsl_sf_pow_int(x, 3)) AT(0, gsl_cdf_ugaussian_P(x))
  AT(0.5, gsl_cdf_ugaussian_Pinv(x)) AT(0.3, gsl_cdf_ugaussian_Qinv(x)) AT(0, gsl_log1p(x) + gsl_asinh(x) + gsl_atanh(x))
  AT(3, with_status(x)) AT(1, __adjoin_fwddiff((void *)bessel, x, 1.0))
  return wrong;
}
