// Tasks that are started, deferred and left to the library, and a promise that a thread keeps.
// run: clang++-22 -std=c++20 $AD $INC $O -g $F -o $T/a && $T/a
#include <future>
#include <vector>
#define FORWARD 1
#include "case.h"

static double part(const double *x, int k) {
  double sum = 0;
  for (int i = 0; i < 3; i++) sum += sin(x[i] * (k + 1)) * x[(i + k) % 3];
  return sum;
}

static double f(const double *x) {
  std::vector<std::future<double>> parts;
  for (int k = 0; k < 3; k++) parts.push_back(std::async(std::launch::async, part, x, k));
  auto deferred = std::async(std::launch::deferred, [&] { return x[0] * x[1]; });
  auto either = std::async([&] { return std::vector<double>{x[0] * x[2], x[1]}; });
  std::promise<double> promise;
  auto promised = promise.get_future();
  std::thread worker([&] { promise.set_value(exp(x[2])); });
  double product = deferred.get() * either.get()[0] + promised.get();
  worker.join();
  for (auto &one : parts) product *= one.get();
  return product;
}
CASE(f, 0.7, 1.3, -0.4)
