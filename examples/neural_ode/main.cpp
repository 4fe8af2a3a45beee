// Learns the dynamics of a damped pendulum as a neural network, by differentiating an adaptive solver.
//
//   CXX=clang++-22 cmake -B build -DCMAKE_BUILD_TYPE=Release && cmake --build build
//   build/neural_ode neural_ode.svg
#include <adjoin.hpp>
#include <cstdio>
#include <fstream>
#include <random>

#include "plot.hpp"
#include "solver.hpp"

using dormand_prince::solve;
// The angle and the angular velocity.
using State = std::array<double, 2>;
using Path = std::vector<State>;

constexpr size_t NEURONS = 16, OBSERVATIONS = 21;
constexpr int ITERATIONS = 3000;
constexpr double INTERVAL = 0.4, TOLERANCE = 1e-5, TIGHT_TOLERANCE = 1e-11;
constexpr State TRAINING_STARTS[] = {{2.6, 0}, {-2.6, 0}, {1, 1.5}, {-0.6, -1.7}}, UNSEEN_START = {2.25, 0};

static State pendulum(const State &u) { return {u[1], -std::sin(u[0]) - 0.25 * u[1]}; }

// One hidden layer. Each neuron has two weights in, a bias, and two weights out.
using Neuron = std::array<double, 5>;
struct Network {
  std::vector<Neuron> neurons;

  State operator()(const State &u) const {
    State slope{};
    for (const Neuron &w : neurons) {
      const double level = std::tanh(w[0] * u[0] + w[1] * u[1] + w[2]);
      slope[0] += w[3] * level;
      slope[1] += w[4] * level;
    }
    return slope;
  }
};

static Network random_network(std::mt19937 &random) {
  Network network{std::vector<Neuron>(NEURONS)};
  for (Neuron &neuron : network.neurons)
    for (double &weight : neuron) weight = double(random()) / random.max() - 0.5;
  return network;
}

// The mean squared distance between the network's paths and the observed ones.
static double loss(const Network &network, const std::vector<Path> &observed, double tolerance) {
  double total = 0;
  for (const Path &wanted : observed) {
    const Path path = solve(network, wanted[0], INTERVAL, OBSERVATIONS, tolerance);
    for (size_t t = 0; t < OBSERVATIONS; t++)
      for (size_t i = 0; i < 2; i++) total += std::pow(path[t][i] - wanted[t][i], 2);
  }
  return total / (observed.size() * OBSERVATIONS);
}

// The one use of adjoin: the plugin writes this function from `loss`, the solver and the network.
static auto loss_and_gradient(const Network &network, const std::vector<Path> &observed, double tolerance) {
  return adjoin::value_and_grad([&](const Network &at) { return loss(at, observed, tolerance); }, network);
}

// Adam, with a step that shrinks to zero. Returns the base-10 logarithm of each iteration's loss.
static std::vector<Chart::Point> train(Network &network, const std::vector<Path> &observed) {
  std::vector<Chart::Point> history;
  Network mean = adjoin::zeros_like(network), square = mean;
  for (int iteration = 1; iteration <= ITERATIONS; iteration++) {
    const auto [value, gradient] = loss_and_gradient(network, observed, TOLERANCE);
    history.push_back({double(iteration), std::log10(value)});
    if (iteration == 1 || iteration % 1000 == 0) std::printf("iteration %4d: loss %.2e\n", iteration, value);

    const double decay = 1 - double(iteration) / ITERATIONS;
    const double rate = 0.02 * decay * std::sqrt(1 - std::pow(0.99, iteration)) / (1 - std::pow(0.9, iteration));
    for (size_t n = 0; n < NEURONS; n++) {
      for (size_t i = 0; i < Neuron().size(); i++) {
        double slope = gradient.neurons[n][i], &m = mean.neurons[n][i], &v = square.neurons[n][i];
        m += 0.1 * (slope - m);
        v += 0.01 * (slope * slope - v);
        network.neurons[n][i] -= rate * m / (std::sqrt(v) + 1e-8);
      }
    }
  }
  return history;
}

// The derivative of the loss as the weights move along `direction`, with no help from adjoin: it solves the
// sensitivity equation s' = (df/du) s + (df/dw) direction beside the state, with derivatives worked out on paper.
static double analytic_slope(const Network &network, const Network &direction, const std::vector<Path> &observed) {
  const auto field = [&](const std::array<double, 4> &both) {
    const auto [u0, u1, s0, s1] = both;
    std::array<double, 4> slope{};
    for (size_t n = 0; n < NEURONS; n++) {
      const Neuron &w = network.neurons[n], &dw = direction.neurons[n];
      const double level = std::tanh(w[0] * u0 + w[1] * u1 + w[2]);
      const double d_level = (1 - level * level) * (w[0] * s0 + w[1] * s1 + dw[0] * u0 + dw[1] * u1 + dw[2]);
      for (size_t i = 0; i < 2; i++) {
        slope[i] += w[3 + i] * level;
        slope[2 + i] += w[3 + i] * d_level + dw[3 + i] * level;
      }
    }
    return slope;
  };
  double total = 0;
  for (const Path &wanted : observed) {
    const std::array<double, 4> start{wanted[0][0], wanted[0][1], 0, 0};
    const auto path = solve(field, start, INTERVAL, OBSERVATIONS, TIGHT_TOLERANCE);
    for (size_t t = 0; t < OBSERVATIONS; t++)
      for (size_t i = 0; i < 2; i++) total += 2 * (path[t][i] - wanted[t][i]) * path[t][2 + i];
  }
  return total / (observed.size() * OBSERVATIONS);
}

static bool gradient_is_right(const Network &network, const Network &direction, const std::vector<Path> &observed) {
  const auto [value, gradient] = loss_and_gradient(network, observed, TIGHT_TOLERANCE);
  double slope = 0;
  for (size_t n = 0; n < NEURONS; n++)
    for (size_t i = 0; i < Neuron().size(); i++) slope += gradient.neurons[n][i] * direction.neurons[n][i];
  const double expected = analytic_slope(network, direction, observed);
  std::printf("slope along a random direction: %.9f by adjoin, %.9f by the sensitivity equation\n", slope, expected);
  return std::abs(slope / expected - 1) < 1e-8;
}

static Path observe(const State &start) { return solve(pendulum, start, INTERVAL, OBSERVATIONS, TIGHT_TOLERANCE); }

static bool plot(const char *file, const std::vector<Chart::Point> &history, const Network &network) {
  std::ofstream svg(file);
  Chart::open(svg, 2);
  Chart(svg, 0, "Training loss", {"iteration", 0, ITERATIONS, 500}, {"log10 of the loss", -5, 1, 1})
      .line(history, "steelblue");
  Chart paths(svg, 1, "The pendulum (dots) and the trained network (lines)", {"angle", -3, 3, 1},
              {"angular velocity", -2, 2, 1});
  const auto draw = [&](const State &start, const char *colour) {
    paths.dots(observe(start), colour);
    paths.line(solve(network, start, INTERVAL / 8, 8 * (OBSERVATIONS - 1) + 1, TOLERANCE), colour);
  };
  for (const State &start : TRAINING_STARTS) draw(start, "steelblue");
  draw(UNSEEN_START, "firebrick");
  paths.label(0, "trained on", "steelblue");
  paths.label(1, "unseen start", "firebrick");
  Chart::close(svg);
  return bool(svg.flush());
}

int main(int count, char **arguments) {
  const char *file = count > 1 ? arguments[1] : "neural_ode.svg";
  std::vector<Path> observed;
  for (const State &start : TRAINING_STARTS) observed.push_back(observe(start));
  std::mt19937 random(1);
  Network network = random_network(random);

  const bool is_right = gradient_is_right(network, random_network(random), observed);
  const auto history = train(network, observed);
  std::printf("loss from an unseen start: %.2e\n", loss(network, {observe(UNSEEN_START)}, TOLERANCE));
  if (!plot(file, history, network)) {
    std::fprintf(stderr, "cannot write %s\n", file);
    return 1;
  }
  std::printf("wrote %s\n", file);
  return !is_right;
}
