// Lotka and Volterra's equations through the STEPPER of GSL's odeiv2. The last input is the end time.
#include <gsl/gsl_errno.h>
#include <gsl/gsl_odeiv2.h>

#include "check.h"

static int slope(double t, const double *y, double *dy, void *given) {
  const double *p = given;
  dy[0] = y[0] * (p[0] - p[1] * y[1]), dy[1] = y[1] * (p[3] * y[0] - p[2]);
  return GSL_SUCCESS;
}

static int jacobian(double t, const double *y, double *by_y, double *by_t, void *given) {
  const double *p = given;
  by_y[0] = p[0] - p[1] * y[1], by_y[1] = -p[1] * y[0], by_y[2] = p[3] * y[1], by_y[3] = p[3] * y[0] - p[2];
  by_t[0] = by_t[1] = 0;
  return GSL_SUCCESS;
}

static double solve(const gsl_odeiv2_step_type *stepper, double tolerance, const double *x) {
  double p[4] = {x[0], x[1], x[2], x[3]}, y[2] = {x[4], x[5]}, t = 0;
  gsl_odeiv2_system system = {slope, jacobian, 2, p};
  gsl_odeiv2_driver *driver = gsl_odeiv2_driver_alloc_y_new(&system, stepper, 1e-3, tolerance, tolerance);
  gsl_odeiv2_driver_apply(driver, &t, x[6], y);
  gsl_odeiv2_driver_free(driver);
  return y[0] * y[0] + y[1];
}

static double exact(const double *x) { return solve(gsl_odeiv2_step_rk8pd, 1e-13, x); }

#define JOINED(start, end) start##end
#define TYPE_OF(stepper) JOINED(gsl_odeiv2_step_, stepper)
static double solved(const double *x) { return solve(TYPE_OF(STEPPER), 1e-9, x); }
static void gradient(const double *x, double *dx) { __adjoin_autodiff((void *)solved, x, dx); }

// Errors of the tolerance's size add up over the steps, of which a method of first order takes very many.
int main(void) {
  const double x[] = {1.5, 1, 3, 1, 1.2, 0.8, 3};
  return compare(TYPE_OF(STEPPER)->name, solved, exact, gradient, 7, x, strcmp(TYPE_OF(STEPPER)->name, "rk1imp") ? 1e-5 : 1e-2);
}
