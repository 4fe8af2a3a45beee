#include <cmath>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace model {
static const std::vector<double> ones(4, 1.0);

double layer(int m, int n, const double *a, const double *x, double gain, double *y) {
  if (gain < 0) throw std::domain_error("negative gain");
  std::vector<double> given(x, x + n);
  for (int i = 0; i < m; i++) y[i] = std::tanh(std::inner_product(given.begin(), given.end(), a + i * n, 0.0));
  return ones.at(3) * gain * std::accumulate(y, y + m, 0.0);
}
}
