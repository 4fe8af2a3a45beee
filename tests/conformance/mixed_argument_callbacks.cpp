// Constant arguments bring code: a function pointer, a std::function and an object with virtual methods.
#include <functional>
#include "case.h"

struct Kernel { virtual double at(double) const = 0; virtual ~Kernel() = default; };
struct Bell : Kernel { double width = 0.8; double at(double v) const override { return exp(-v * v / width); } };
struct Tent : Kernel { double at(double v) const override { return 1 - fabs(v); } };
using Map = std::function<double(double)>;

static double cube(double v) { return v * v * v; }
static double (*volatile chosen)(double) = cube, (*volatile from_libm)(double) = sin;
static volatile bool is_smooth = true;

static double compose(const double *x, double (*first)(double), double (*second)(double), const Map &map, const Kernel &kernel) {
  return first(x[0]) * second(x[1]) + map(x[1] * x[2]) * kernel.at(x[2]);
}

template <class Use> static double with_parts(Use use) {
  Bell bell;
  Tent tent;
  Map map = [scale = 1.5](double v) { return scale * v * v; };
  return use(map, is_smooth ? static_cast<Kernel &>(bell) : tent);
}

static double f(const double *x) {
  return with_parts([=](Map &map, Kernel &kernel) { return compose(x, chosen, from_libm, map, kernel); });
}

static void gradient(const double *x, double *dx) {
  with_parts([=](Map &map, Kernel &kernel) {
    __enzyme_autodiff((void *)compose, x, dx, enzyme_const, chosen, enzyme_const, from_libm, enzyme_const, &map, enzyme_const, &kernel);
    return 0.0;
  });
}
CASE_WITH(f, gradient, 0.5, 1.2, 0.7)
