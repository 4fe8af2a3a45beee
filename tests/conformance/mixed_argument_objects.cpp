// Arguments with shadows are a map, a struct with a string, and a vector that the function grows.
#include <map>
#include <string>
#include <vector>
#include "case.h"

struct Spring { std::string name; double stiffness; std::vector<double> history; };

static double energy(const std::map<int, double> &lengths, Spring &spring) {
  if (spring.name != "soft") printf("%s\n", spring.name.c_str());
  for (auto [index, length] : lengths) spring.history.push_back(spring.stiffness * length * length * index);
  double sum = 0;
  for (double term : spring.history) sum += sin(term);
  return sum;
}

static double f(const double *x) {
  Spring spring{"soft", x[2], {x[0]}};
  return energy({{1, x[0]}, {2, x[1]}, {3, 0.3}}, spring);
}

static double from_array(const double *x, const std::map<int, double> &lengths, Spring &spring) {
  spring.history.push_back(x[0]);
  return energy(lengths, spring);
}

static void gradient(const double *x, double *dx) {
  std::map<int, double> lengths{{1, x[0]}, {2, x[1]}, {3, 0.3}}, dlengths{{1, 0}, {2, 0}, {3, 0}};
  Spring spring{"soft", x[2]}, dspring{"", 0};
  __enzyme_autodiff((void *)from_array, x, dx, &lengths, &dlengths, &spring, &dspring);
  dx[0] += dlengths[1], dx[1] += dlengths[2], dx[2] += dspring.stiffness;
}
CASE_WITH(f, gradient, 0.5, 1.2, 0.7)
