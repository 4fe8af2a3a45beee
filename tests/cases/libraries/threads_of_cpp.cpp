// Workers share a queue, a mutex, an atomic sum and a table that is made once.
// run: clang++-22 -std=c++20 $AD $INC $O -g $F -o $T/a && $T/a
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>
#define FORWARD 1
#include "case.h"

static double f(const double *x) {
  std::atomic<int> next = 0;
  std::atomic<double> sum = 0;
  std::mutex lock;
  std::once_flag once;
  double scale = 0, product = 1;
  std::vector<std::thread> workers;
  for (int w = 0; w < 3; w++)
    workers.emplace_back([&] {
      std::call_once(once, [&] { scale = exp(x[1]); });
      for (int i; (i = next++) < 12;) {
        sum += scale * x[i % 3] * x[(i + 1) % 3];
        std::lock_guard held(lock);
        product *= 1 + 0.1 * x[i % 3];
      }
    });
  for (auto &worker : workers) worker.join();
  return sum * product;
}
CASE(f, 0.7, 1.3, -0.4)
