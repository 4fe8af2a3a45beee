// Standard containers and virtual objects that all live in one arena.
#include <map>
#include <new>
#include <vector>
#include "case.h"

struct Arena {
  alignas(16) char bytes[4096];
  size_t used = 0;
  void *take(size_t size) { return bytes + (used += (size + 15) / 16 * 16) - (size + 15) / 16 * 16; }
};
template <class T> struct InArena {
  using value_type = T;
  Arena *arena;
  InArena(Arena *arena) : arena(arena) {}
  template <class U> InArena(const InArena<U> &other) : arena(other.arena) {}
  T *allocate(size_t count) { return static_cast<T *>(arena->take(count * sizeof(T))); }
  void deallocate(T *, size_t) {}
  bool operator==(const InArena &other) const { return arena == other.arena; }
  bool operator!=(const InArena &other) const { return arena != other.arena; }
};
struct Step { virtual double apply(double) const = 0; };
struct Scale : Step { double by; Scale(double by) : by(by) {} double apply(double v) const override { return v * by; } };
struct Wave : Step { const double *phase; Wave(const double *at) : phase(at) {} double apply(double v) const override { return sin(v + *phase); } };

static double f(const double *x) {
  Arena arena;
  std::vector<Step *, InArena<Step *>> steps(&arena);
  std::map<int, double, std::less<int>, InArena<std::pair<const int, double>>> totals(&arena);
  for (int i = 0; i < 6; i++) {
    void *room = arena.take(16);
    steps.push_back(i % 2 ? static_cast<Step *>(new (room) Scale(x[i % 3] + 1)) : new (room) Wave(x + i % 3));
  }
  double value = x[0];
  for (size_t i = 0; i < steps.size(); i++) totals[i % 4] += value = steps[i]->apply(value);
  return totals[0] * totals[1] + totals[3];
}
CASE(f, 0.5, 1.2, 0.7)
