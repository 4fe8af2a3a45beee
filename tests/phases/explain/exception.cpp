#include <cmath>
double f(double x, int n) {
  for (int i = 0; i < n; i++) {
    try {
      if (x > 0.5) throw 1;
      x = std::sin(x);
    } catch (int) {
      x = std::cos(x);
    }
  }
  return x;
}
