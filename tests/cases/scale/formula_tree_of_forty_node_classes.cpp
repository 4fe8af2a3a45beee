// A formula tree, built before the request, with forty node classes whose virtual method evaluates two children.
// levels: -O2
#include <utility>
#include "case.h"

struct Node {
  virtual double value(const double *x) const = 0;
};
struct Variable : Node {
  int index;
  Variable(int index) : index(index) {}
  double value(const double *x) const override { return x[index]; }
};
template <int Kind> struct Operator : Node {
  const Node *left, *right;
  Operator(const Node *left, const Node *right) : left(left), right(right) {}
  double value(const double *x) const override { return left->value(x) + sin(right->value(x)) / (Kind + 2); }
};

template <int... Kinds> static const Node *parse(std::integer_sequence<int, Kinds...>) {
  const Node *tree = new Variable(0);
  ((tree = new Operator<Kinds>(tree, new Variable(Kinds % 3))), ...);
  return tree;
}
const Node *formula = parse(std::make_integer_sequence<int, 40>());

static double f(const double *x) { return formula->value(x); }
CASE(f, 0.3, 1.2, -0.7)
