// Keeps floats, integers and vectors in std::any and std::optional.
#include <any>
#include <optional>
#include <vector>
#include "case.h"

static volatile int count = 7;

static std::optional<double> weigh(const std::any &item) {
  if (auto *number = std::any_cast<double>(&item)) return *number * *number;
  if (auto *list = std::any_cast<std::vector<double>>(&item)) return (*list)[0] * list->back();
  return std::nullopt;
}

static double f(const double *x) {
  std::vector<std::any> items;
  for (int i = 0; i < count; i++) {
    if (i % 3 == 0) items.emplace_back(x[i % 2] + i);
    else if (i % 3 == 1) items.emplace_back(std::vector<double>{x[1], 2, x[2]});
    else items.emplace_back(i);
  }
  double sum = 0;
  for (std::any item : items) sum += weigh(item).value_or(x[0]);
  return sum;
}
CASE(f, 0.5, 1.2, 0.7)
