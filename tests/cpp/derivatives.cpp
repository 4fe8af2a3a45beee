// adjoin.hpp with each kind of callable and argument, against derivatives worked out on paper.
#include <adjoin.hpp>

#include <array>
#include <string>
#include <vector>

#include "expect.hpp"

using adjoin::dup;
using Vector = std::vector<double>;

static double cube(double x) { return x * x * x; }

struct Spring {
  double stiffness;
  double operator()(double x) const { return stiffness * x * x / 2; }
  double force(double x) const { return -stiffness * x; }
};

static void callables() {
  const double scale = 3;
  expect({adjoin::grad([&](double x) { return scale * x * x; }, 2.0)}, {12});
  expect({adjoin::grad([](auto x) { return x * x; }, 2.5f)}, {5});
  expect({adjoin::grad([](long double x) { return x * x; }, 2.5L)}, {5});
  expect({adjoin::grad(Spring{4}, 2.0)}, {8});
  expect({adjoin::grad(cube, 2.0), adjoin::grad(adjoin::function<cube>, 2.0)}, {12, 12});
  expect({adjoin::grad(std::function<double(double)>(Spring{5}), 2.0)}, {10});

  const auto [force, d_spring, dx] = adjoin::value_and_grad(adjoin::function<&Spring::force>, Spring{4}, 2.0);
  expect({force, d_spring.stiffness, dx}, {-8, -2, -4});

  auto counted = [calls = 0](double x) mutable { return ++calls * x; };
  expect({adjoin::grad(counted, 1.0), adjoin::grad(counted, 1.0)}, {1, 2});

  // What is captured is constant, even if it is also the argument.
  const double point = 3;
  expect({adjoin::grad([&](double x) { return x * point; }, point)}, {3});
}

struct Layer {
  std::vector<float> weights;
  int power;
  std::complex<double> gain;
  std::string name;
};

class Hidden {
  double rate = 2;
  std::array<double, 2> offsets{3, 4};
  friend auto adjoin_fields(Hidden &self) { return std::tie(self.rate, self.offsets); }

public:
  double product() const { return rate * offsets[0] * offsets[1]; }
  double sum() const { return rate + offsets[0] + offsets[1]; }
};

static void inputs() {
  const auto [dx, dy] = adjoin::grad([](const Vector &x, float y) { return x[0] * x[1] * y; }, Vector{2, 3}, 5.0f);
  expect({dx[0], dx[1], dy}, {15, 10, 6});

  const auto energy = [](const std::vector<Layer> &layers) {
    double total = 0;
    for (const Layer &layer : layers)
      for (float weight : layer.weights) total += std::pow(weight, layer.power) * std::norm(layer.gain);
    return total;
  };
  const auto d = adjoin::grad(energy, std::vector<Layer>{{{1, 2}, 2, {1, 2}, "first"}, {{}, 1, {1, 0}, "empty"}});
  expect({d[0].weights[0], d[0].weights[1], d[0].gain.real(), d[0].gain.imag()}, {10, 20, 10, 20});
  expect({std::abs(d[1].gain), 1.0 * d[0].power, 1.0 * (d[1].name == "empty")}, {0, 2, 1});

  expect({adjoin::grad([](const Hidden &hidden) { return hidden.product(); }, Hidden()).sum()}, {12 + 8 + 6});
}

struct Labelled {
  double value;
  int label;
};

static void products() {
  const auto f = [](const Vector &x) { return Vector{x[0] * x[1], x[1], 7}; };
  const auto [y, dx] = adjoin::vjp(f, Vector{2, 3}, Vector{1, 10, 100});
  expect({y[0], y[1], y[2], dx[0], dx[1]}, {6, 3, 7, 3, 12});
  const auto [z, dz] = adjoin::jvp(f, Vector{2, 3}, Vector{1, 10});
  expect({z[0], z[1], z[2], dz[0], dz[1], dz[2]}, {6, 3, 7, 23, 10, 0});

  const auto copied = adjoin::vjp([](const Vector &x) { return x; }, Vector{2, 3}, Vector{4, 5}).second;
  expect({copied[0], copied[1]}, {4, 5});

  int calls = 0;
  const double x = 3;
  const auto [square, slope] = adjoin::jvp([&](double at) { return Labelled{at * at, ++calls}; }, x, x);
  expect({square.value, 1.0 * square.label, slope.value, 1.0 * calls}, {9, 1, 18, 1});
}

static void matrices() {
  const auto wide = adjoin::jacobian([](const Vector &x) { return x[0] * x[1]; }, Vector{2, 3});
  expect({1.0 * wide.size(), wide[0][0], wide[0][1]}, {1, 3, 2});
  const auto tall = adjoin::jacobian([](std::pair<double, float> x) { return Vector{x.first * x.second, x.second, 1}; },
                                     std::pair(2.0, 3.0f));
  expect({tall[0][0], tall[0][1], tall[1][0], tall[1][1], tall[2][0], tall[2][1]}, {3, 2, 0, 1, 0, 0});

  const auto f = [](const Vector &x) { return x[0] * x[0] * x[1]; };
  const Vector product = adjoin::hvp(f, Vector{2, 3}, Vector{1, 10});
  const auto hessian = adjoin::hessian(f, Vector{2, 3});
  expect({product[0], product[1], hessian[0][0], hessian[0][1], hessian[1][0], hessian[1][1]}, {46, 4, 6, 4, 4, 0});
  expect({adjoin::grad([](double x) { return adjoin::grad([](double y) { return y * y * y; }, x); }, 2.0)}, {12});
}

static void buffers() {
  const auto scaled = [](int n, const double *x, double by, double *y) {
    for (int i = 0; i < n; i++) y[i] = by * x[i] * x[i];
  };
  double x[] = {1, 2}, dx[] = {100, 0}, y[2], dy[] = {1, 10}, d_by = 0;
  adjoin::reverse(scaled, 2, dup(&x[0], dx), dup(3.0, d_by), dup(y, dy));
  expect({y[0], y[1], dx[0], dx[1], d_by, dy[0], dy[1]}, {3, 12, 106, 120, 41, 0, 0});
  const double direction[] = {1, 2};
  adjoin::forward(scaled, 2, dup(x, direction), 3.0, dup(y, dy));
  expect({dy[0], dy[1]}, {6, 24});

  const auto [value, tangent] = adjoin::forward([](float a, float b) { return a * b; }, dup(2.0f, 1.0f), 5.0f);
  const auto [long_value, long_tangent] = adjoin::forward([](long double a) { return a * a; }, dup(2.0L, 1.0L));
  expect({value, tangent, long_value, long_tangent}, {10, 5, 4, 4});

  const auto only_moves = [](std::unique_ptr<int> n, double at) { return *n * at; };
  double d_at = 0;
  expect({adjoin::reverse(only_moves, std::make_unique<int>(4), dup(2.0, d_at)), d_at}, {8, 4});
}

static void constants() {
  expect({adjoin::grad([](double x) { return x * adjoin::constant(x * x); }, 3.0)}, {9});
  expect({adjoin::grad([](const Vector &x) { return x[0] * adjoin::constant(x)[0]; }, Vector{3})[0]}, {3});
  const auto rounded = [](double x) { return adjoin::inactive([&] { return std::stod(std::to_string(x)); }); };
  expect({adjoin::grad([&](double x) { return x * rounded(x); }, 2.5000000001)}, {2.5});
}

struct View {
  double *start;
  double *data() const { return start; }
  size_t size() const { return 1; }
};

static void faults() {
  const auto first = [](const auto &x) { return *x.data(); };
  Vector x{1, 2}, dx{0, 0}, shorter{0};
  expect_throw("differ in size", [&] { adjoin::reverse(first, dup(x, shorter)); });
  expect_throw("share memory", [&] { adjoin::reverse(first, dup(x, x)); });
  expect_throw("share memory", [&] { (void)adjoin::grad(first, View{x.data()}); });
  expect_throw("differ in size", [&] { (void)adjoin::vjp([](const Vector &at) { return at; }, x, shorter); });
  expect({x[0], shorter[0]}, {1, 0});

  const auto replaces = [](double at, Vector &y) { y = Vector{at, at}; };
  expect_throw("replaced", [&] { adjoin::reverse(replaces, dup(1.0, shorter[0]), dup(x, dx)); });

  const auto root = [](double at) { return at < 0 ? throw std::domain_error("negative") : std::sqrt(at); };
  expect_throw("negative", [&] { (void)adjoin::grad(root, -1.0); });
  expect({adjoin::grad(root, 4.0)}, {0.25});
}

int main() {
  callables();
  inputs();
  products();
  matrices();
  buffers();
  constants();
  faults();
  return verdict();
}
