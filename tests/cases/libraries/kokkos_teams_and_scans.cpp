// A team for each row of a product, on a mirror of the host's, then a running sum and its largest term.
// run: clang++-22 -std=c++17 -w $AD $INC -I/usr/include/trilinos $O -g $F -ltrilinos_kokkoscore -o $T/a && $T/a
#include <Kokkos_Core.hpp>
#include "case.h"

using Teams = Kokkos::TeamPolicy<>;
static Kokkos::ScopeGuard *guard = new Kokkos::ScopeGuard;

static double f(const double *x) {
  Kokkos::View<double **> matrix("matrix", 5, 4);
  Kokkos::View<double *> rows("rows", 5), running("running", 5);
  auto mirror = Kokkos::create_mirror_view(matrix);
  for (int k = 0; k < 20; k++) mirror(k / 4, k % 4) = sin(x[0] * k + x[1]);
  Kokkos::deep_copy(matrix, mirror);
  Kokkos::parallel_for(Teams(5, Kokkos::AUTO), KOKKOS_LAMBDA(const Teams::member_type &team) {
    int i = team.league_rank();
    double sum = 0;
    Kokkos::parallel_reduce(Kokkos::TeamThreadRange(team, 4), [&](int j, double &part) { part += matrix(i, j) * x[j % 3]; }, sum);
    Kokkos::single(Kokkos::PerTeam(team), [&] { rows(i) = sum * sum; });
  });
  Kokkos::parallel_scan(5, KOKKOS_LAMBDA(int i, double &sum, bool is_final) {
    sum += rows(i);
    if (is_final) running(i) = sum;
  });
  double largest;
  Kokkos::parallel_reduce(5, KOKKOS_LAMBDA(int i, double &top) { top = fmax(top, rows(i)); }, Kokkos::Max<double>(largest));
  return largest * running(3);
}
CASE(f, 0.7, 1.3, -0.4)
