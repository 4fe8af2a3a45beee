// A star's observed place, by its catalogue place, the observer's, and the weather.
#include <erfa.h>

#include "check.h"

static double observed(const double *x) {
  double azimuth, zenith, hour, declination, ascension, origins;
  eraAtco13(x[0], x[1], 1e-5, 5e-6, 0.1, 55, 2456384.5, x[2], 0.155, x[3], x[4], 2738, 2.47e-7, 1.83e-6, x[5], 12.8, 0.59, 0.55, &azimuth,
            &zenith, &hour, &declination, &ascension, &origins);
  return azimuth + 2 * zenith;
}
CHECK(observed, 1e-5, 2.71, 0.174, 0.969, -0.528, -1.23, 731)
