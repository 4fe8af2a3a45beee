// Derivatives of C++17 lambdas, functors and functions, with their types checked.
//
//   auto loss = [&](const std::vector<double> &weights) { return misfit(weights, data); };
//   auto [value, gradient] = adjoin::value_and_grad(loss, weights);
//
// What a callable captures or holds is constant. The plugin writes the derivatives:
//
//   clang++-22 $(adjoin flags clang) -O2 program.cpp
#ifndef ADJOIN_HPP
#define ADJOIN_HPP

#if !defined(__clang__) || __clang_major__ < 14 || __cplusplus < 201703L
#error "adjoin.hpp needs clang, and C++17 or later"
#endif

#include <functional>
#include <memory>
#include <optional>
#include <tuple>
#include <vector>

#include "adjoin.h"
#include "adjoin_parts.hpp"

namespace adjoin {

// An argument and its shadow. The function is given a `Parameter`, which is a reference or a pointer.
template <typename Parameter, typename Shadow> struct [[nodiscard]] Dup {
  std::remove_pointer_t<std::remove_reference_t<Parameter>> *value;
  Shadow *shadow;
};

// Pairs an argument of `reverse` or `forward` with its derivative: two values of one type, or two pointers.
// It copies neither. Throws std::invalid_argument if they differ in shape, where their type shows one.
template <typename X, typename DX> auto dup(X &&x, DX &&dx) {
  if constexpr (std::is_pointer_v<detail::Bare<X>> || std::is_pointer_v<detail::Bare<DX>>) {
    using Value = std::remove_pointer_t<std::decay_t<X>>;
    using Shadow = std::remove_pointer_t<std::decay_t<DX>>;
    static_assert(std::is_same_v<const Value, const Shadow>, "adjoin: a shadow must have the type of its value");
    return Dup<std::conditional_t<std::is_const_v<Shadow>, const Value, Value> *, Shadow>{x, dx};
  } else {
    using Value = std::remove_reference_t<X>;
    using Shadow = std::remove_reference_t<DX>;
    static_assert(std::is_same_v<const Value, const Shadow>, "adjoin: a shadow must have the type of its value");
    static_assert(detail::kind_of<detail::Bare<X>>() != detail::Kind::Integer,
                  "adjoin: an integer has no derivative: write a float, such as 3.0, or let the lambda capture it");
    detail::require_shadow(x, dx);
    // A write to the value is a write to its shadow too.
    using Parameter = std::conditional_t<std::is_const_v<Shadow>, const Value, Value> &;
    return Dup<Parameter, Shadow>{std::addressof(x), std::addressof(dx)};
  }
}

// A function as a callable that names it at compile time: `adjoin::grad(adjoin::function<loss>, x)`.
template <auto Function>
inline constexpr auto function = [](auto &&...arguments) -> decltype(auto) {
  return std::invoke(Function, std::forward<decltype(arguments)>(arguments)...);
};

namespace detail {

// The forms in adjoin.h would have the type of a lambda in their names, and so would need bodies.
template <typename Result> Result __adjoin_autodiff_typed(void *function, ...);
template <typename Result> Result __adjoin_fwddiff_typed(void *function, ...);
void __adjoin_call_inactive_typed(void *function, ...);

template <typename F> void call(const F *f) { (*f)(); }

template <typename Result> struct Dual {
  Result value, tangent;
};

template <typename T> constexpr bool is_dup = false;
template <typename Parameter, typename Shadow> constexpr bool is_dup<Dup<Parameter, Shadow>> = true;

template <typename T> constexpr bool is_dup_of_object = false;
template <typename Value, typename Shadow> constexpr bool is_dup_of_object<Dup<Value &, Shadow>> = true;

template <typename T> constexpr bool has_constant_shadow = false;
template <typename Parameter, typename Shadow> constexpr bool has_constant_shadow<Dup<Parameter, const Shadow>> = true;

template <typename T> void *untyped(const T *pointer) { return const_cast<void *>(static_cast<const void *>(pointer)); }

template <typename Argument> auto only_dup(const Argument &argument) {
  if constexpr (is_dup<Argument>) return std::tuple(argument);
  else return std::tuple();
}

template <typename Parameter, typename Shadow, typename Value>
Parameter as_parameter(const Dup<Parameter, Shadow> &, Value *value) {
  if constexpr (std::is_reference_v<Parameter>) {
    reveal_layout(*value);
    return *value;
  } else {
    return value;
  }
}

// A call of `f`. The plugin is handed `run`, with this as a constant and a pointer for each dup.
template <typename F, typename... Arguments> struct Call {
  F &f;
  std::tuple<Arguments &&...> arguments;

  template <std::size_t Index, typename Pointers> decltype(auto) argument(const Pointers &pointers) {
    constexpr bool are_dups[] = {is_dup<Bare<Arguments>>...};
    if constexpr (are_dups[Index]) {
      constexpr std::size_t dups_before = [&] {
        std::size_t count = 0;
        for (std::size_t i = 0; i < Index; i++) count += are_dups[i];
        return count;
      }();
      return as_parameter(std::get<Index>(arguments), std::get<dups_before>(pointers));
    } else {
      return std::get<Index>(std::move(arguments));
    }
  }

  template <typename Pointers, std::size_t... Index>
  auto invoke(const Pointers &pointers, std::index_sequence<Index...>) {
    return std::invoke(f, argument<Index>(pointers)...);
  }

  template <typename... Pointers> static auto run(Call *self, Pointers... pointers) {
    return self->invoke(std::tuple(pointers...), std::index_sequence_for<Arguments...>());
  }

  template <bool IsReverse, typename... Dups, std::size_t... Half>
  auto request(const std::tuple<Dups...> &dups, std::index_sequence<Half...>) {
    using Result = decltype(run(this, Dups().value...));
    static_assert(std::is_void_v<Result> || std::is_floating_point_v<Result>,
                  "adjoin: the function must return a float or nothing; vjp and jvp take other results");
    void *const root = reinterpret_cast<void *>(&run<decltype(Dups::value)...>);
    // With no marker, a pointer is followed by its shadow.
    void *const pointers[] = {
        Half % 2 ? untyped(std::get<Half / 2>(dups).shadow) : untyped(std::get<Half / 2>(dups).value)...};
    if constexpr (IsReverse) {
      return __adjoin_autodiff_typed<Result>(root, adjoin_primal_return, adjoin_const, this, pointers[Half]...);
    } else if constexpr (std::is_void_v<Result>) {
      __adjoin_fwddiff_typed<void>(root, adjoin_const, this, pointers[Half]...);
    } else {
      auto dual =
          __adjoin_fwddiff_typed<Dual<Result>>(root, adjoin_primal_return, adjoin_const, this, pointers[Half]...);
      return std::pair(dual.value, dual.tangent);
    }
  }
};

template <bool IsReverse, typename F, typename... Arguments> auto differentiate(F &f, Arguments &&...arguments) {
  constexpr std::size_t count = (0 + ... + is_dup<Bare<Arguments>>);
  static_assert(count > 0, "adjoin: nothing is differentiated: pass an argument as adjoin::dup(x, dx)");
  const auto dups = std::tuple_cat(only_dup(arguments)...);
  Call<F, Arguments...> bound{f, {std::forward<Arguments>(arguments)...}};
  return bound.template request<IsReverse>(dups, std::make_index_sequence<2 * count>());
}

// A number that changes when the floats of any dup move to other memory.
template <typename... Arguments> std::size_t placements(const Arguments &...arguments) {
  std::size_t hash = 0;
  const auto add = [&](const auto &argument) {
    if constexpr (is_dup_of_object<Bare<decltype(argument)>>) hash_placement(*argument.value, hash);
  };
  (add(arguments), ...);
  return hash;
}

} // namespace detail

// A copy of `x` with each float zero: a gradient to accumulate into.
template <typename X> [[nodiscard]] X zeros_like(const X &x) {
  return detail::mapped(x, [](auto) { return 0; });
}

// `value`, with no derivative flowing through it.
template <typename X> [[nodiscard]] X constant(const X &value) {
  return detail::mapped(value, [](auto entry) { return __adjoin_ignore_derivatives<decltype(entry)>(entry); });
}

// Calls `f()` once, without differentiating it, and returns its result as a constant. It is for code that adjoin
// would refuse. `f` may read differentiated data, but must not change it.
template <typename F> auto inactive(const F &f) {
  using Result = detail::Bare<decltype(f())>;
  if constexpr (std::is_void_v<Result>) {
    detail::__adjoin_call_inactive_typed(reinterpret_cast<void *>(&detail::call<F>), &f);
  } else {
    std::optional<Result> result;
    inactive([&] { result.emplace(f()); });
    // What `f` allocates has no shadow. A copy has one, in case the caller stores active data in it.
    return Result(*result);
  }
}

// Reverse mode in the caller's buffers. Returns `f(arguments...)`, which is a float or nothing, and adds its
// gradient to the shadow of each `dup`. The shadow of an output is its seed, and is left as zero. Other
// arguments are constant.
template <typename F, typename... Arguments> auto reverse(F &&f, Arguments &&...arguments) {
  static_assert(!(detail::has_constant_shadow<detail::Bare<Arguments>> || ...),
                "adjoin: reverse mode writes to each shadow, so none may be const");
  const auto require_unmoved = [&, before = detail::placements(arguments...)] {
    if (detail::placements(arguments...) != before)
      throw std::logic_error("adjoin: the function resized, replaced or swapped a container that has a shadow");
  };
  const auto run = [&] { return detail::differentiate<true>(f, std::forward<Arguments>(arguments)...); };
  if constexpr (std::is_void_v<decltype(run())>) {
    run();
    require_unmoved();
  } else {
    const auto value = run();
    require_unmoved();
    return value;
  }
}

// Forward mode in the caller's buffers. The shadow of an input is its tangent, and that of an output receives
// one. If `f(arguments...)` is a float, returns the pair of it and its tangent.
template <typename F, typename... Arguments> auto forward(F &&f, Arguments &&...arguments) {
  return detail::differentiate<false>(f, std::forward<Arguments>(arguments)...);
}

// A tuple of the float `f(x...)` and its gradient with respect to each `x`, from one run of `f`.
template <typename F, typename... X> [[nodiscard]] auto value_and_grad(F &&f, const X &...x) {
  static_assert(!(std::is_array_v<X> || ...),
                "adjoin: an array cannot be returned: use std::array, or adjoin::reverse");
  using Value = detail::Bare<std::invoke_result_t<F &, const X &...>>;
  static_assert(std::is_floating_point_v<Value>, "adjoin: a gradient needs a function that returns a float; see vjp");
  std::tuple<Value, X...> result(0, zeros_like(x)...);
  std::apply([&](Value &value, X &...dx) { value = adjoin::reverse(f, adjoin::dup(x, dx)...); }, result);
  return result;
}

// The gradient of `f` at `x`. For several arguments, a tuple of gradients.
template <typename F, typename... X> [[nodiscard]] auto grad(F &&f, const X &...x) {
  const auto without_value = [](auto, X &&...dx) {
    if constexpr (sizeof...(X) == 1) return (std::move(dx), ...);
    else return std::tuple<X...>(std::move(dx)...);
  };
  return std::apply(without_value, adjoin::value_and_grad(f, x...));
}

namespace detail {

template <typename F, typename X> using Output = typename Plain<Bare<std::invoke_result_t<F &, const X &>>>::Type;

// `f` as a function that writes its result into memory that already has a shadow.
template <typename X, typename Y, typename F> auto writer(F &f) {
  return [&f](const X &x, Y &y) { assign<Y>(y, std::invoke(f, x)); };
}

template <typename Y, typename F, typename X>
std::pair<Y, Y> jvp_like(const Y &shape, F &f, const X &x, const X &direction) {
  std::pair<Y, Y> result(zeros_like(shape), zeros_like(shape));
  // A copy, since `x` may be its own direction.
  const X tangent = direction;
  adjoin::forward(writer<X, Y>(f), adjoin::dup(x, tangent), adjoin::dup(result.first, result.second));
  return result;
}

} // namespace detail

// The pair of `f(x)` and the gradient of its dot product with `seed`, which has the type and shape of `f(x)`.
template <typename F, typename X, typename Y> [[nodiscard]] std::pair<Y, X> vjp(F &&f, const X &x, const Y &seed) {
  std::pair<Y, X> result(zeros_like(seed), zeros_like(x));
  Y consumed = seed;
  adjoin::reverse(detail::writer<X, Y>(f), adjoin::dup(x, result.second), adjoin::dup(result.first, consumed));
  return result;
}

// The pair of `f(x)` and its derivative along `direction`. If the result owns memory, as a std::vector does,
// `f` is first called once more, to learn its shape.
template <typename F, typename X> [[nodiscard]] auto jvp(F &&f, const X &x, const X &direction) {
  using Y = detail::Output<F, X>;
  if constexpr (std::is_trivially_destructible_v<Y> && std::is_default_constructible_v<Y>)
    return detail::jvp_like(Y(), f, x, direction);
  else return detail::jvp_like<Y>(std::invoke(f, x), f, x, direction);
}

// The product of the Hessian of `f` at `x` with `direction`.
template <typename F, typename X> [[nodiscard]] X hvp(F &&f, const X &x, const X &direction) {
  X gradient = zeros_like(x), product = gradient;
  const X tangent = direction;
  const auto add_gradient = [&](const X &at, X &sum) { adjoin::reverse(f, adjoin::dup(at, sum)); };
  adjoin::forward(add_gradient, adjoin::dup(x, tangent), adjoin::dup(gradient, product));
  return product;
}

// Rows of equal length. Floats are numbered in the order of their fields, and in memory order within a container.
using Matrix = std::vector<std::vector<double>>;

namespace detail {

template <typename T> std::vector<double> flattened(const T &value) {
  std::vector<double> entries;
  for_each_run_of_floats<true>(value, value, [&](auto *floats, auto *, std::size_t count) {
    entries.insert(entries.end(), floats, floats + count);
  });
  return entries;
}

// A value of the shape of another, with these floats.
template <typename X> X unflattened(const X &shape, const double *floats) {
  return mapped(shape, [&](auto) { return *floats++; });
}

// A row for each float of `shape`: the result of `product` for a value that is one there, and zero elsewhere.
template <typename T, typename Product> Matrix rows_of(const T &shape, Product product) {
  Matrix rows(flattened(shape).size());
  for (std::size_t row = 0; row < rows.size(); row++) {
    std::size_t at = 0;
    rows[row] = flattened(product(mapped(shape, [&](auto) { return at++ == row; })));
  }
  return rows;
}

} // namespace detail

// The Jacobian of `f` at `x`, with a row for each float of `f(x)`, by the mode that needs fewer runs.
template <typename F, typename X> [[nodiscard]] Matrix jacobian(F &&f, const X &x) {
  const detail::Output<F, X> y = std::invoke(f, x);
  const std::size_t inputs = detail::flattened(x).size(), outputs = detail::flattened(y).size();
  if (outputs < inputs) return detail::rows_of(y, [&](const auto &seed) { return adjoin::vjp(f, x, seed).second; });
  const Matrix columns = detail::rows_of(x, [&](const X &along) { return detail::jvp_like(y, f, x, along).second; });
  Matrix rows(outputs, std::vector<double>(inputs));
  for (std::size_t row = 0; row < outputs; row++)
    for (std::size_t column = 0; column < inputs; column++) rows[row][column] = columns[column][row];
  return rows;
}

// The Hessian of `f` at `x`.
template <typename F, typename X> [[nodiscard]] Matrix hessian(F &&f, const X &x) {
  return detail::rows_of(x, [&](const X &along) { return adjoin::hvp(f, x, along); });
}

// Whether finite differences confirm the gradient of `f` at `x`. Each entry that they do not is described on standard error.
template <typename F, typename X> [[nodiscard]] bool check(F &&f, const X &x) {
  const std::vector<double> point = detail::flattened(x), gradient = detail::flattened(adjoin::grad(f, x));
  bool is_single = sizeof(std::invoke(f, x)) == sizeof(float);
  detail::for_each_run_of_floats<true>(x, x, [&](auto *floats, auto *, std::size_t) { is_single |= sizeof *floats == sizeof(float); });
  auto value = [&](const double *at) -> double { return std::invoke(f, detail::unflattened(x, at)); };
  const auto call = [](const double *at, void *context) { return (*static_cast<decltype(value) *>(context))(at); };
  return __adjoin_compare(call, &value, point.size(), point.data(), gradient.data(), is_single) == 0;
}

namespace detail {

template <typename Y> void flatten(const Y &value, double *into, std::size_t room) {
  for_each_run_of_floats<true>(value, value, [&](auto *floats, auto *, std::size_t count) {
    if (count > room) throw std::invalid_argument("adjoin: a function gives more floats than it should");
    for (std::size_t i = 0; i < count; i++) *into++ = floats[i];
    room -= count;
  });
  if (room) throw std::invalid_argument("adjoin: a function gives fewer floats than it should");
}

// What the entry points of adjoin.h pass on to their functions.
template <typename X, typename F, typename Solve = F> struct Problem {
  const X &shape;
  F &f;
  Solve &solver;
  std::size_t outputs;

  static void vector(const double *x, double *y, void *self) {
    auto &[shape, f, solver, outputs] = *static_cast<Problem *>(self);
    flatten<Output<F, X>>(std::invoke(f, unflattened(shape, x)), y, outputs);
  }

  static double scalar(const double *x, void *self) {
    return std::invoke(static_cast<Problem *>(self)->f, unflattened(static_cast<Problem *>(self)->shape, x));
  }

  static void residual(std::size_t, const double *u, void *self, double *r) { vector(u, r, self); }

  static void solve(std::size_t n, double *u, void *self) {
    auto &[shape, f, solver, outputs] = *static_cast<Problem *>(self);
    flatten<X>(std::invoke(solver, unflattened(shape, u)), u, n);
  }
};

} // namespace detail

// Returns `solve(guess)`, which is a `u` at which `residual(u)` is zero. A derivative does not go through `solve`. It
// gives the result the derivatives that the equations imply, by all that `residual` captures.
template <typename Solve, typename Residual, typename X> [[nodiscard]] X implicit(Solve &&solve, Residual &&residual, const X &guess) {
  using Problem = detail::Problem<X, std::remove_reference_t<Residual>, std::remove_reference_t<Solve>>;
  if constexpr (std::is_floating_point_v<X>) {
    double u = guess;
    Problem problem{guess, residual, solve, 1};
    __adjoin_implicit(Problem::solve, Problem::residual, 1, &u, &problem);
    return u;
  } else {
    std::vector<double> u = detail::flattened(guess);
    Problem problem{guess, residual, solve, u.size()};
    __adjoin_implicit(Problem::solve, Problem::residual, u.size(), u.data(), &problem);
    return detail::unflattened(guess, u.data());
  }
}

// A matrix in compressed rows, which converts to an Eigen::SparseMatrix. Fill one again to reuse its pattern.
class SparseMatrix {
public:
  SparseMatrix() = default;
  SparseMatrix(SparseMatrix &&other) noexcept { *this = std::move(other); }
  SparseMatrix &operator=(SparseMatrix &&other) noexcept {
    return std::swap(matrix, other.matrix), std::swap(height, other.height), std::swap(width, other.width), *this;
  }
  ~SparseMatrix() { adjoin_sparse_free(&matrix); }

  template <typename F, typename X> SparseMatrix &fill_jacobian(F &&f, const X &x) {
    const std::vector<double> point = detail::flattened(x);
    const std::size_t outputs = detail::flattened<detail::Output<F, X>>(std::invoke(f, x)).size();
    detail::Problem<X, std::remove_reference_t<F>> problem{x, f, f, outputs};
    __adjoin_sparse_jacobian(decltype(problem)::vector, point.size(), point.data(), outputs, &problem, &matrix);
    return height = outputs, width = point.size(), *this;
  }

  template <typename F, typename X> SparseMatrix &fill_hessian(F &&f, const X &x) {
    const std::vector<double> point = detail::flattened(x);
    detail::Problem<X, std::remove_reference_t<F>> problem{x, f, f, 1};
    __adjoin_sparse_hessian(decltype(problem)::scalar, point.size(), point.data(), &problem, &matrix);
    return height = width = point.size(), *this;
  }

  std::size_t rows() const { return height; }
  std::size_t columns() const { return width; }
  std::size_t entries() const { return matrix.row_start ? matrix.row_start[height] : 0; }
  const adjoin_sparse &compressed_rows() const { return matrix; }

  template <typename Other, typename = decltype(std::declval<Other &>().makeCompressed())> operator Other() const {
    struct Entry {
      typename Other::StorageIndex at_row, at_column;
      typename Other::Scalar number;
      auto row() const { return at_row; }
      auto col() const { return at_column; }
      auto value() const { return number; }
    };
    std::vector<Entry> all(entries());
    for (std::size_t row = 0; row < height; row++)
      for (std::size_t k = matrix.row_start[row]; k < matrix.row_start[row + 1]; k++)
        all[k].at_row = row, all[k].at_column = matrix.column[k], all[k].number = matrix.value[k];
    Other result(height, width);
    result.setFromTriplets(all.begin(), all.end());
    return result;
  }

private:
  adjoin_sparse matrix{};
  std::size_t height = 0, width = 0;
};

// The Jacobian or the Hessian of `f` at `x`, with just the entries that its code can give.
template <typename F, typename X> [[nodiscard]] SparseMatrix sparse_jacobian(F &&f, const X &x) {
  return std::move(SparseMatrix().fill_jacobian(f, x));
}

template <typename F, typename X> [[nodiscard]] SparseMatrix sparse_hessian(F &&f, const X &x) {
  return std::move(SparseMatrix().fill_hessian(f, x));
}

} // namespace adjoin

#endif
