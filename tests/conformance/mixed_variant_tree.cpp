// Evaluates a tree of variants that hold floats, strings and owning pointers in the same bytes.
#include <map>
#include <memory>
#include <string>
#include <variant>
#include "case.h"

struct Node;
struct Product { std::unique_ptr<Node> left, right; };
struct Node { std::variant<double, float, std::string, Product> value; };
using Names = std::map<std::string, double>;

static std::unique_ptr<Node> build(int depth, int seed, const double *x) {
  auto node = std::make_unique<Node>();
  if (depth > 0) node->value = Product{build(depth - 1, 2 * seed, x), build(depth - 1, 2 * seed + 1, x)};
  else if (seed % 3 == 0) node->value = x[seed % 2];
  else if (seed % 3 == 1) node->value = 1.25f;
  else node->value = std::string(seed % 2 ? "a" : "a name too long for the short buffer");
  return node;
}

static double evaluate(const Node &node, const Names &names) {
  if (auto *p = std::get_if<Product>(&node.value)) return sin(evaluate(*p->left, names)) * evaluate(*p->right, names);
  if (auto *name = std::get_if<std::string>(&node.value)) return names.at(*name);
  return node.value.index() ? std::get<float>(node.value) : std::get<double>(node.value);
}

static double f(const double *x) {
  return evaluate(*build(3, 1, x), {{"a", x[2]}, {"a name too long for the short buffer", x[0] * x[1]}});
}
CASE(f, 0.9, 1.2, 0.7)
