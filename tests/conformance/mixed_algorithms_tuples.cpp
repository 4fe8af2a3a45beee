// Runs the standard algorithms over tuples that mix a float, a flag and a pointer.
#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>
#include "case.h"

static volatile int count = 23;
using Row = std::tuple<char, double, const double *>;

static double f(const double *x) {
  static const double fixed = 0.4;
  std::vector<Row> rows;
  for (int i = 0; i < count; i++) rows.insert(rows.begin() + i / 2, {i % 2, sin(x[i % 3] + i), i % 4 ? x + i % 3 : &fixed});
  std::stable_sort(rows.begin(), rows.end(), [](auto &a, auto &b) { return std::get<1>(a) < std::get<1>(b); });
  std::rotate(rows.begin(), rows.begin() + 5, rows.end());
  std::stable_partition(rows.begin(), rows.end(), [](auto &row) { return std::get<0>(row); });
  std::vector<double> terms(rows.size());
  std::transform(rows.begin(), rows.end(), terms.begin(), [](auto &row) { return std::get<1>(row) * *std::get<2>(row); });
  std::partial_sum(terms.begin(), terms.end(), terms.begin());
  std::nth_element(terms.begin(), terms.begin() + 4, terms.end());
  return terms[4] + std::inner_product(terms.begin(), terms.end(), terms.begin(), 0.0);
}
CASE(f, 0.5, 1.2, 0.7)
