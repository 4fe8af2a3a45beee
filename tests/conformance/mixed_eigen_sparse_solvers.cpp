// Assembles a sparse matrix from triplets, and solves with Cholesky and conjugate gradients.
#include <Eigen/IterativeLinearSolvers>
#include <Eigen/SparseCholesky>
#include <vector>
#include "case.h"

static volatile int size = 7;

static double f(const double *x) {
  int n = size;
  std::vector<Eigen::Triplet<double>> entries;
  for (int i = 0; i < n; i++) {
    entries.emplace_back(i, i, 3 + x[i % 3]);
    if (i) entries.emplace_back(i, i - 1, -x[0]), entries.emplace_back(i - 1, i, -x[0]);
  }
  Eigen::SparseMatrix<double> a(n, n);
  a.setFromTriplets(entries.begin(), entries.end());
  Eigen::VectorXd b = Eigen::SimplicialLDLT<decltype(a)>(a).solve(Eigen::VectorXd::LinSpaced(n, x[1], x[2]));
  return b.norm() + Eigen::ConjugateGradient<decltype(a)>(a).solve(b).sum();
}
CASE(f, 0.5, 1.2, 0.7)
