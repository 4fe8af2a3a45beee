// Each time step makes a view and swaps two others. Nothing may leak.
// run: clang++-22 -std=c++17 -w $AD $INC -I/usr/include/trilinos $O -g $F -ltrilinos_kokkoscore -o $T/a && $T/a
#include <malloc.h>

#include <Kokkos_Core.hpp>
#include <adjoin.h>
#include <cstdio>

using Field = Kokkos::View<double *>;

static void advance(Field &u, Field &next, double rate) {
  const int n = u.extent(0);
  Field flux("the flux through the left face of each cell", n);
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { flux(i) = sin(u(i)) * u((i + 1) % n); });
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { next(i) = u(i) + 0.002 * rate * (flux((i + 1) % n) - flux(i)); });
  std::swap(u, next);
}

static double energy(const Field &start, double rate) {
  Field u("u", start.extent(0)), next("the next state of the whole field", start.extent(0));
  Kokkos::deep_copy(u, start);
  for (int step = 0; step < 100; step++) advance(u, next, rate);
  Kokkos::resize(u, 40);
  auto part = Kokkos::subview(u, std::make_pair(3, 30));
  double total;
  Kokkos::parallel_reduce(part.extent(0), KOKKOS_LAMBDA(int i, double &sum) { sum += i * part(i) * part(i); }, total);
  return total;
}

int main() {
  Kokkos::ScopeGuard guard;
  Field start("start", 100), slopes("slopes", 100);
  for (int i = 0; i < 100; i++) start(i) = 1 + 0.3 * sin(0.2 * i);
  double by_rate = 0;
  size_t used[60];
  for (size_t &bytes : used) {
    Kokkos::deep_copy(slopes, 0);
    by_rate = __adjoin_autodiff((void *)energy, &start, &slopes, 0.7);
    bytes = mallinfo2().uordblks;
  }
  double expected = (energy(start, 0.7 + 1e-6) - energy(start, 0.7 - 1e-6)) / 2e-6, at = start(9);
  start(9) = at + 1e-6;
  double above = energy(start, 0.7);
  start(9) = at - 1e-6;
  double by_start = (above - energy(start, 0.7)) / 2e-6;
  long grown = used[59] - used[30];
  printf("%g for %g, %g for %g; %ld bytes lost; %d owners\n", by_rate, expected, slopes(9), by_start, grown, start.use_count());
  return !(fabs(by_rate / expected - 1) < 1e-5 && fabs(slopes(9) / by_start - 1) < 1e-5 && grown < 16384 && start.use_count() == 1);
}
