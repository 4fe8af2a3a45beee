// The C++ forms of an implicit solve and of the sparse matrices.
// levels: -O2
#include <Eigen/SparseCore>
#include <adjoin.hpp>
#include <array>
#include <cmath>

using Pair = std::array<double, 2>;
using Values = std::vector<double>;

int main() {
  auto root = [](double x) { return adjoin::implicit([&](double) { return std::cbrt(x); }, [&](double u) { return u * u * u - x; }, 1.0); };
  auto product = [](const Pair &x) {
    auto solve = [&](Pair) { return Pair{x[0] * x[1], x[1]}; };
    Pair u = adjoin::implicit(solve, [&](const Pair &u) { return Pair{u[0] - x[0] * u[1], u[1] - x[1]}; }, Pair{});
    return u[0] * u[1];
  };
  auto squares = [](const Values &x) {
    Values y;
    for (std::size_t i = 1; i < x.size(); i++) y.push_back(x[i] * x[i] - x[i - 1]);
    return y;
  };
  const Values x{1, 2, 3};
  Eigen::SparseMatrix<double> jacobian = adjoin::sparse_jacobian(squares, x);
  Eigen::SparseMatrix<double, Eigen::RowMajor> hessian = adjoin::sparse_hessian([](const Values &x) { return x[0] * x[2] * x[2]; }, x);
  return !(std::abs(adjoin::grad(root, 8.0) - 1.0 / 12) < 1e-15 && adjoin::grad(product, Pair{2, 3}) == Pair{9, 12} &&
           jacobian.rows() == 2 && jacobian.nonZeros() == 4 && jacobian.coeff(1, 2) == 6 && jacobian.coeff(1, 1) == -1 &&
           hessian.nonZeros() == 3 && hessian.coeff(0, 2) == 6 && hessian.coeff(2, 2) == 2);
}
