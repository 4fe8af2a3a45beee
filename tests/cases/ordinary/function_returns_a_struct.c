// A struct that is returned through memory is a result like any other: reverse mode seeds each of its floats.
#include <adjoin.h>
#include <math.h>

typedef struct { double x, y, z; int sector; } Point;
typedef struct { Point value, tangent; } Dual;
typedef struct { Point value; double d_angle; } Swept;
Point __adjoin_fwddiff_point(void *, ...);
Dual __adjoin_fwddiff_dual(void *, ...);
Swept __adjoin_autodiff_swept(void *, ...);

static Point helix(double angle, const double *radius) {
  return (Point){*radius * cos(angle), *radius * sin(angle), angle * angle, (int)angle};
}

static int near(double a, double b) { return fabs(a - b) < 1e-12; }

int main(void) {
  double radius = 2, d_radius = 0;
  Point speed = __adjoin_fwddiff_point((void *)helix, 1.5, 1.0, adjoin_const, &radius);
  Dual both = __adjoin_fwddiff_dual((void *)helix, adjoin_primal_return, 1.5, 1.0, adjoin_const, &radius);
  Swept swept = __adjoin_autodiff_swept((void *)helix, adjoin_primal_return, 1.5, &radius, &d_radius);
  return !(near(speed.x, -2 * sin(1.5)) && near(speed.z, 3) && both.value.sector == 1 && near(both.tangent.y, 2 * cos(1.5)) &&
           near(swept.value.z, 2.25) && near(swept.d_angle, speed.x + speed.y + 3) && near(d_radius, cos(1.5) + sin(1.5)));
}
