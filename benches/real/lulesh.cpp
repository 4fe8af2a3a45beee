// The kinetic energy of a blast in LULESH, written with Kokkos, by the energies that it starts from.
#include "check.h"

// Its steps are static functions.
#define main lulesh_main
#include "lulesh.cc"
#undef main

static Kokkos::ScopeGuard *kokkos = new Kokkos::ScopeGuard;

static double blast(const double *x) {
  Domain domain(1, 0, 0, 0, 10, 1, 1, 1, 1);
  for (int element = 0; element < domain.numElem(); element++) domain.e(element) += 1e3 * (x[0] + x[1] * element / 1000);
  domain.e(0) *= x[2];
  for (int step = 0; step < 20; step++) TimeIncrement(domain), LagrangeLeapFrog(domain);
  double energy = 0;
  for (int node = 0; node < domain.numNode(); node++) energy += domain.nodalMass(node) * domain.xd(node) * domain.xd(node);
  return energy;
}
CHECK(blast, 1e-4, 1.1, 0.7, 0.9)
