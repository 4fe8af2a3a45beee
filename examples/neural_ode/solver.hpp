// An adaptive Runge-Kutta solver: the Dormand-Prince pair of orders 5 and 4.
#pragma once

#include <adjoin.hpp>
#include <algorithm>
#include <array>
#include <cmath>
#include <stdexcept>
#include <vector>

namespace dormand_prince {

constexpr int STAGES = 7;
// The last row gives the solution, so the last stage is the first of the next step.
constexpr double WEIGHTS[STAGES][STAGES - 1] = {
    {},
    {1.0 / 5},
    {3.0 / 40, 9.0 / 40},
    {44.0 / 45, -56.0 / 15, 32.0 / 9},
    {19372.0 / 6561, -25360.0 / 2187, 64448.0 / 6561, -212.0 / 729},
    {9017.0 / 3168, -355.0 / 33, 46732.0 / 5247, 49.0 / 176, -5103.0 / 18656},
    {35.0 / 384, 0, 500.0 / 1113, 125.0 / 192, -2187.0 / 6784, 11.0 / 84}};
constexpr double ERROR_WEIGHTS[STAGES] = {71.0 / 57600,      0,          -71.0 / 16695, 71.0 / 1920,
                                          -17253.0 / 339200, 22.0 / 525, -1.0 / 40};

// The solution of u' = field(u) at 0, interval, 2 interval, and so on: `count` states in all.
template <typename Field, size_t Size>
auto solve(const Field &field, std::array<double, Size> u, double interval, size_t count, double tolerance) {
  using State = std::array<double, Size>;
  std::vector<State> path{u};
  State slopes[STAGES] = {field(u)};
  double step = interval, remaining = interval;
  while (path.size() < count) {
    const double h = std::min(step, remaining);
    State next = u;
    for (int stage = 1; stage < STAGES; stage++) {
      next = u;
      for (int earlier = 0; earlier < stage; earlier++)
        for (size_t i = 0; i < Size; i++) next[i] += h * WEIGHTS[stage][earlier] * slopes[earlier][i];
      slopes[stage] = field(next);
    }

    double error = 0;
    for (size_t i = 0; i < Size; i++) {
      double difference = 0;
      for (int stage = 0; stage < STAGES; stage++) difference += h * ERROR_WEIGHTS[stage] * slopes[stage][i];
      error += std::abs(difference) / (tolerance * (1 + std::abs(u[i])));
    }
    if (!std::isfinite(error)) throw std::runtime_error("the solution is not finite");
    // The choice of steps is no part of the model, so it is kept out of the gradient.
    step = adjoin::constant(h * std::clamp(0.9 * std::pow(error, -0.2), 0.2, 5.0));
    if (error > 1) continue;

    u = next;
    slopes[0] = slopes[STAGES - 1];
    remaining -= h;
    if (remaining == 0) {
      path.push_back(u);
      remaining = interval;
    }
  }
  return path;
}

} // namespace dormand_prince
