// adjoin.hpp with Eigen's types, against derivatives worked out on paper.
#include <adjoin.hpp>

#include <Eigen/Core>

#include "expect.hpp"

using Eigen::Matrix2d, Eigen::Vector2d, Eigen::VectorXd;

int main() {
  const Vector2d x(1, 2);
  const Matrix2d a{{1, 2}, {3, 4}};
  const Matrix2d da = adjoin::grad([&](const Matrix2d &m) { return (m * x).squaredNorm(); }, a);
  expect({da(0, 0), da(0, 1), da(1, 0), da(1, 1)}, {10, 20, 22, 44});

  // An expression, which is evaluated before it is kept.
  const auto square = [](const VectorXd &v) { return v.cwiseProduct(v); };
  const VectorXd v{{1, 2, 3}}, weights{{1, 10, 100}};
  const VectorXd tangent = adjoin::jvp(square, v, weights).second, adjoint = adjoin::vjp(square, v, weights).second;
  expect({tangent[0], tangent[1], tangent[2], adjoint[0], adjoint[1], adjoint[2]}, {2, 40, 600, 2, 40, 600});
  return verdict();
}
