// Tasks in libc++, which keeps more of them out of its headers: with a result, deferred, and with none.
// run: clang++-22 -std=c++20 -stdlib=libc++ $AD $INC $O -g $F -o $T/a && $T/a
#include <future>
#define FORWARD 1
#include "case.h"

static double f(const double *x) {
  double left;
  auto started = std::async(std::launch::async, [=] { return sin(x[0]) * x[2]; });
  auto deferred = std::async(std::launch::deferred, [&] { return x[0] * x[1]; });
  std::async(std::launch::async, [&] { left = cos(x[1]); }).get();
  return started.get() * deferred.get() * left;
}
CASE(f, 0.7, 1.3, -0.4)
