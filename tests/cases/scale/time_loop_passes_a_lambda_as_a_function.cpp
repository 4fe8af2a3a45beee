// A long time loop stays within the budget although it makes a std::function in each step, and picks between a
// constant struct of pointers and one of its own.
// levels: -O2
#include <functional>
#include "scale/parts/rod.h"

struct Material {
  const double *conductivity;
};
static const double usual = 0.2;
static const Material standard = {&usual};

__attribute__((noinline)) void apply(const std::function<void(double *)> &change, double *u) { change(u); }
__attribute__((noinline)) double conductivity_of(const Material *material) { return *material->conductivity; }

static double f(const double *x) {
  double u[CELLS], own = x[0];
  Material fitted = {&own};
  const Material *material;
  start(u, x[1]);
  for (int step = 0; step < STEPS; step++) {
    material = step % 3 ? &fitted : &standard;
    apply([&](double *cells) { advance(cells, conductivity_of(material)); }, u);
  }
  return energy(u);
}
BOUNDED(f, 0.3, 0.5)
