// A heat equation in views that the function makes itself, with a copy, a range in two dimensions, an atomic sum and a reduction.
// run: clang++-22 -std=c++17 -w $AD $INC -I/usr/include/trilinos $O -g $F -ltrilinos_kokkoscore -o $T/a && $T/a
#include <Kokkos_Core.hpp>
#include "case.h"

using Field = Kokkos::View<double **>;
using Cells = Kokkos::MDRangePolicy<Kokkos::Rank<2>>;
static Kokkos::ScopeGuard *guard = new Kokkos::ScopeGuard;

static double f(const double *x) {
  const int n = 6;
  Field u("u", n, n), next("next", n, n);
  Kokkos::View<double *> rows("rows", n);

  Kokkos::deep_copy(u, x[2]);
  Kokkos::parallel_for("start", n, KOKKOS_LAMBDA(int i) { u(i, 2) = sin(x[0] * i); });
  for (int step = 0; step < 4; step++) {
    Kokkos::parallel_for(Cells({1, 1}, {n - 1, n - 1}), KOKKOS_LAMBDA(int i, int j) {
      next(i, j) = u(i, j) + 0.1 * x[1] * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j) * u(i, j));
    });
    Kokkos::deep_copy(u, next);
  }
  Kokkos::parallel_for(n * n, KOKKOS_LAMBDA(int k) { Kokkos::atomic_add(&rows(k / n), u(k / n, k % n)); });
  double total;
  Kokkos::parallel_reduce("energy", n, KOKKOS_LAMBDA(int i, double &sum) { sum += rows(i) * rows(i); }, total);
  return total;
}
CASE(f, 0.7, 1.3, -0.4)
