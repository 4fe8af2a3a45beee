// Rules that take references to containers, registered with the header's macros. Each doubles the true derivative.
#include <adjoin.h>

#include <stdexcept>
#include <vector>

#include "expect.h"

using Vector = std::vector<double>;

namespace lab {
double dot(const Vector &a, const Vector &b) {
  if (a.size() != b.size()) throw std::length_error("sizes");
  double sum = 0;
  for (size_t i = 0; i < a.size(); i++) sum += a[i] * b[i];
  return sum;
}
double dot_augmented(const Vector &a, Vector &, const Vector &b, Vector &) { return dot(a, b); }
void dot_reverse(const Vector &a, Vector &da, const Vector &b, Vector &db, double seed) {
  for (size_t i = 0; i < da.size(); i++) da[i] += 2 * seed * b[i];
  for (size_t i = 0; i < db.size(); i++) db[i] += 2 * seed * a[i];
}
double dot_forward(const Vector &a, const Vector &da, const Vector &b, const Vector &db) {
  return 2 * (dot(da, b) + dot(a, db));
}
ADJOIN_GRADIENT(dot, dot_augmented, dot_reverse);
ADJOIN_DERIVATIVE(dot, dot_forward);
} // namespace lab

template <typename T> [[adjoin::function_like("exp")]] T rough_exp(T x) { return 1 + x; }

static double weighted(const Vector &weights, double x) {
  Vector own = {x, x * x};
  return lab::dot(own, weights) + rough_exp(x - 3);
}

static double recovers(const Vector &weights, double x) {
  try {
    return lab::dot(Vector(3, x), weights);
  } catch (const std::length_error &) {
    return x * lab::dot(weights, weights);
  }
}

int main() {
  Vector weights = {1, 10}, d_weights(2);
  EXPECT(__adjoin_autodiff((void *)weighted, &weights, &d_weights, 3.0), 2 * 61 + 1);
  EXPECT(d_weights[0], 6), EXPECT(d_weights[1], 18);
  EXPECT(__adjoin_autodiff((void *)weighted, adjoin_const, &weights, 3.0), 2 * 61 + 1);
  EXPECT(__adjoin_fwddiff((void *)weighted, adjoin_const, &weights, 3.0, 1.0), 2 * 61 + 1);
  EXPECT(__adjoin_autodiff((void *)recovers, adjoin_const, &weights, 3.0), 101);
  EXPECT(weights[0] + weights[1], 11);
  return report();
}
