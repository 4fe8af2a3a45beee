// Containers of std::pmr draw on a buffer on the stack, on a pool and on the default resource.
#include <memory_resource>
#include <vector>

#include "case.h"

static double smooth(const double *x, std::pmr::memory_resource *resource) {
  std::pmr::vector<double> state(x, x + 3, resource);
  for (int step = 0; step < 20; step++) {
    std::pmr::vector<double> next(resource);
    for (size_t i = 0; i < state.size(); i++) next.push_back(sin(state[i]) + 0.3 * state[(i + 1) % state.size()] * state[i]);
    if (step % 4 == 0) next.push_back(next[0] * x[1]);
    state = std::move(next);
  }
  return state[0] * state.back();
}

static double f(const double *x) {
  char buffer[256];
  std::pmr::monotonic_buffer_resource arena(buffer, sizeof buffer);
  std::pmr::unsynchronized_pool_resource pool;
  return smooth(x, &arena) + 2 * smooth(x, &pool) * smooth(x, std::pmr::get_default_resource());
}

CASE(f, 0.7, 1.3, 0.2)
