// The area and the perimeter of a triangle on an ellipsoid, by its corners and the ellipsoid's flattening.
#include <GeographicLib/PolygonArea.hpp>

#include "check.h"

static double triangle(const double *x) {
  const GeographicLib::Geodesic earth(6.378137, x[6] / 100);
  GeographicLib::PolygonArea polygon(earth);
  for (int corner = 0; corner < 3; corner++) polygon.AddPoint(x[2 * corner], x[2 * corner + 1]);
  double perimeter, area;
  polygon.Compute(false, true, perimeter, area);
  return area + perimeter;
}
CHECK(triangle, 1e-5, 52.1, 0.3, 40.7, -74.2, -22.9, -43.1, 0.335)
