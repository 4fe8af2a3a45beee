#include <cmath>
static double step(double x) { return x > 2 ? throw 1 : std::sin(x); }
double f(double x, int n) {
  try {
    for (int i = 0; i < n; i++) x = step(x);
  } catch (int) {
  }
  return x;
}
