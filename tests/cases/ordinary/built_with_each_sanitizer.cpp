// The sanitizers watch the derivative too, and find nothing.
// run: clang++-22 $AD $INC $O -g -fsanitize=address,undefined,float-divide-by-zero -fno-sanitize-recover=all $F -o $T/a && env -u ADJOIN_CHECK_ANALYSIS $T/a
// run: clang++-22 $AD $INC $O -g -fsanitize=thread $F -o $T/a && setarch -R $T/a
#include <memory>
#include <vector>

#include "case.h"

struct Spring {
  virtual ~Spring() = default;
  virtual double force(double stretch) const = 0;
};

struct Cubic : Spring {
  double stiffness;
  explicit Cubic(double stiffness) : stiffness(stiffness) {}
  double force(double stretch) const override { return -stiffness * stretch * stretch * stretch; }
};

static double f(const double *x) {
  std::unique_ptr<Spring> spring = std::make_unique<Cubic>(x[0]);
  std::vector<double> path{x[1]};
  double speed = x[2], table[4] = {1, x[0], x[1], x[2]};
  for (int step = 0; step < 40; step++) {
    speed += 0.1 * spring->force(path.back()) / table[static_cast<int>(fabs(path.back()) * 0.5) % 4];
    path.push_back(path.back() + 0.1 * speed);
  }
  return path.back() * path[20];
}

CASE(f, 0.7, 1.3, 0.2)
