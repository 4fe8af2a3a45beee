// The C++ library inside regions.
#include <memory>
#include <vector>

#include "case.h"

CASE(vectors) {
  std::vector<std::vector<double>> rows(n);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < n; i++)
    for (int k = 0; k <= i % 3; k++) rows[i].push_back(x[(i + k) % n] * y[i]);
  std::vector<double> all;
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    std::vector<double> copy = rows[n - 1 - i];
#pragma omp critical
    all.push_back(copy.back() * rows[i][0]);
  }
  double sum = 0;
  for (double entry : all) sum += sin(entry);
  return sum;
}

CASE(exceptions_caught_by_their_thread) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < n; i++) {
    try {
      double product = x[i] * y[i];
      total += product;
      if (i % 7 == 1) throw i;
      y[i] = sin(product);
    } catch (int) {
      total += x[0] * y[i];
    }
  }
  return total;
}

CASE(shared_pointers) {
  auto scale = std::make_shared<double>(x[0] * x[1]);
#pragma omp parallel for firstprivate(scale)
  for (int i = 0; i < n; i++) y[i] *= *scale * x[i];
  return *scale;
}
