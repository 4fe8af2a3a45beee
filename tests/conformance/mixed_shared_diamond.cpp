// Virtual inheritance, dynamic casts, weak pointers, member pointers and closures that own state.
#include <functional>
#include <memory>
#include <vector>
#include "case.h"

struct Base { double mass = 0; virtual ~Base() = default; virtual double energy() const { return mass; } };
struct Moving : virtual Base { double speed = 0; double energy() const override { return mass * speed * speed; } };
struct Charged : virtual Base { double charge = 0; virtual double field(double r) const { return charge * mass / r; } };
struct Ion : Moving, Charged { double energy() const override { return Moving::energy() + field(speed); } };

static double f(const double *x) {
  auto ion = std::make_shared<Ion>();
  ion->mass = x[0], ion->speed = x[1], ion->charge = x[2];
  std::vector<std::shared_ptr<Base>> all{ion, std::make_shared<Ion>(*ion), std::make_shared<Base>(*ion)};
  std::vector<std::function<double()>> terms;
  double (Charged::*volatile method)(double) const = &Charged::field;
  for (std::weak_ptr<Base> weak : all) {
    terms.push_back([weak, scale = x[1]]() mutable { return (scale *= scale) * weak.lock()->energy(); });
    if (auto charged = std::dynamic_pointer_cast<Charged>(weak.lock())) terms.push_back(std::bind(&Charged::field, charged, x[0] + 1));
  }
  double sum = (ion.get()->*method)(2);
  for (int round = 0; round < 2; round++)
    for (auto &term : terms) sum += term();
  return sum;
}
CASE(f, 0.5, 1.2, 0.7)
