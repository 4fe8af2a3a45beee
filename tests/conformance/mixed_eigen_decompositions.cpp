// Pivoted LU and an iterative eigensolver, on a small matrix of fixed size.
#include <Eigen/Dense>
#include "case.h"

static double f(const double *x) {
  Eigen::Matrix3d a;
  for (int i = 0; i < 9; i++) a(i) = sin(x[i % 3] * (1 + i * i % 7)) + (i % 4 ? 0 : 2);
  Eigen::Vector3d b = a.fullPivLu().solve(Eigen::Vector3d::Constant(x[1]));
  return b.norm() + Eigen::SelfAdjointEigenSolver<Eigen::Matrix3d>(a).eigenvalues()(1);
}
CASE(f, 0.5, 1.2, 0.7)
