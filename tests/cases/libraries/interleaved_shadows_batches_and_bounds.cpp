// Enzyme's `interleave`, `batch` and `iter`, its attribute `nofree`, and a map with a shadow.
#include <cstddef>
#include <map>
#include <string>

extern int enzyme_const, enzyme_dup, enzyme_out, enzyme_interleave, enzyme_width, enzyme_scalar, enzyme_vector, enzyme_buffer;
struct Three { double values[3]; };
double __enzyme_autodiff(void *, ...);
Three __enzyme_batch(void *, ...);
size_t __enzyme_iter(size_t, size_t);

__attribute__((enzyme_nofree)) static double product(const double *x, int n, double scale, const double *y) { return scale * x[n] * y[0]; }

static double series(double x) {
  double sum = 0, term = 1;
  for (size_t i = 0; i < __enzyme_iter(2, 1); i++) sum += term, term *= x;
  return sum;
}

using Parameters = std::map<std::string, double>;
static double energy(const Parameters &p) { return p.at("mass") * p.at("a speed, by a name that is long") * p.find("a speed, by a name that is long")->second; }

int main() {
  double x[3] = {2, 3, 5}, y = 7, dx[3] = {}, dy = 0;
  double by_scale = __enzyme_autodiff((void *)product, enzyme_dup, x, enzyme_const, 1, enzyme_out, 0.5, enzyme_dup, &y, enzyme_interleave, dx, &dy);
  if (by_scale != 21 || dx[1] != 3.5 || dy != 1.5) return 1;
  Three runs = __enzyme_batch((void *)product, enzyme_width, 3, enzyme_buffer, sizeof *x, x, enzyme_scalar, 0, 1.0, 2.0, 3.0, enzyme_vector, &y, x, &y);
  if (runs.values[0] != 14 || runs.values[1] != 12 || runs.values[2] != 105) return 2;
  if (series(3) != 4 || __enzyme_autodiff((void *)series, 3.0) != 7) return 3;
  Parameters p = {{"mass", 2}, {"a speed, by a name that is long", 3}}, dp = {{"mass", 0}, {"a speed, by a name that is long", 0}};
  __enzyme_autodiff((void *)energy, enzyme_dup, &p, &dp);
  return dp["mass"] != 9 || dp["a speed, by a name that is long"] != 12 ? 4 : 0;
}
