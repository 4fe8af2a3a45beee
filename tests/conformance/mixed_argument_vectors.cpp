// Takes vectors by reference: nested ones as input, and one that is overwritten as output.
#include <vector>
#include "case.h"

using Vector = std::vector<double>;

static void layer(const std::vector<Vector> &weights, const Vector &fixed, Vector &state) {
  Vector next;
  for (Vector row : weights) {
    double sum = 0;
    for (size_t i = 0; i < row.size(); i++) sum += row[i] * state[i] + fixed[i];
    next.push_back(tanh(sum));
  }
  state = next;
}

static double f(const double *x) {
  Vector state{x[4], x[5]};
  layer({{x[0], x[1]}, {x[2], x[3]}}, {0.1, -0.3}, state);
  return state[0] + 2 * state[1];
}

static void gradient(const double *x, double *dx) {
  std::vector<Vector> weights{{x[0], x[1]}, {x[2], x[3]}}, dweights(2, Vector(2));
  Vector fixed{0.1, -0.3}, state{x[4], x[5]}, dstate{1, 2};
  __enzyme_autodiff((void *)layer, &weights, &dweights, enzyme_const, &fixed, &state, &dstate);
  for (int i = 0; i < 6; i++) dx[i] += i < 4 ? dweights[i / 2][i % 2] : dstate[i - 4];
}
CASE_WITH(f, gradient, 0.5, 0.2, -0.7, 0.4, 0.8, 0.3)
