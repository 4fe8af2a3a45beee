// Finds the floats that a value holds, for adjoin.hpp. Nothing here is for use by programs.
#ifndef ADJOIN_PARTS_HPP
#define ADJOIN_PARTS_HPP

#include <complex>
#include <cstddef>
#include <iterator>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>

// From version 21 on, clang has packs of structured bindings in every dialect.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wunknown-warning-option"
#pragma clang diagnostic ignored "-Wc++26-extensions"

namespace adjoin::detail {

template <typename T> using Bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <template <typename> typename Trait, typename T, typename = void> constexpr bool has = false;
template <template <typename> typename Trait, typename T> constexpr bool has<Trait, T, std::void_t<Trait<T>>> = true;

template <typename T> using Data = std::enable_if_t<std::is_pointer_v<decltype(std::data(std::declval<T &>()))>,
                                                    decltype(std::size(std::declval<T &>()))>;
template <typename T> using Evaluated = typename T::PlainObject;
template <typename T> using Listed = decltype(adjoin_fields(std::declval<T &>()));

#if __has_builtin(__builtin_structured_binding_size)
template <typename T> using Bindings = std::integral_constant<std::size_t, __builtin_structured_binding_size(T)>;

template <typename T> auto fields_of(const T &value) {
  const auto &[... fields] = value;
  return std::tie(fields...);
}
#else
// An aggregate has as many fields as it takes lists to initialise it.
#pragma clang diagnostic ignored "-Wmissing-field-initializers"
#define ADJOIN_COUNT(n, ...)                                                                                           \
  template <typename T, typename = std::enable_if_t<std::is_aggregate_v<T>>, typename = decltype(T{__VA_ARGS__})>      \
  Count<n> count_fields(Rank<n>);
#define ADJOIN_FIELDS(n, ...)                                                                                          \
  template <typename T> auto fields_of(const T &value, Count<n>) {                                                     \
    const auto &[__VA_ARGS__] = value;                                                                                 \
    return std::tie(__VA_ARGS__);                                                                                      \
  }
template <std::size_t N> using Count = std::integral_constant<std::size_t, N>;
template <std::size_t N> struct Rank : Rank<N - 1> {};
template <> struct Rank<0> {};
template <typename T> Count<std::tuple_size<T>::value> count_fields(Rank<13>);
template <typename T> std::tuple<> fields_of(const T &, Count<0>) { return {}; }
template <typename T, typename = std::enable_if_t<std::is_empty_v<T>>> Count<0> count_fields(Rank<0>);
ADJOIN_COUNT(1, {}) ADJOIN_FIELDS(1, a)
ADJOIN_COUNT(2, {}, {}) ADJOIN_FIELDS(2, a, b)
ADJOIN_COUNT(3, {}, {}, {}) ADJOIN_FIELDS(3, a, b, c)
ADJOIN_COUNT(4, {}, {}, {}, {}) ADJOIN_FIELDS(4, a, b, c, d)
ADJOIN_COUNT(5, {}, {}, {}, {}, {}) ADJOIN_FIELDS(5, a, b, c, d, e)
ADJOIN_COUNT(6, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(6, a, b, c, d, e, f)
ADJOIN_COUNT(7, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(7, a, b, c, d, e, f, g)
ADJOIN_COUNT(8, {}, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(8, a, b, c, d, e, f, g, h)
ADJOIN_COUNT(9, {}, {}, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(9, a, b, c, d, e, f, g, h, i)
ADJOIN_COUNT(10, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
ADJOIN_COUNT(11, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
ADJOIN_COUNT(12, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}) ADJOIN_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
#undef ADJOIN_COUNT
#undef ADJOIN_FIELDS
template <typename T> using Bindings = decltype(count_fields<T>(Rank<13>()));
template <typename T> auto fields_of(const T &value) { return fields_of(value, Bindings<T>()); }
#endif

template <typename T> constexpr bool is_complex = false;
template <typename T> constexpr bool is_complex<std::complex<T>> = true;

// What an expression of Eigen's evaluates to. Any other type is itself.
template <typename T, typename = void> struct Plain { using Type = T; };
template <typename T> struct Plain<T, std::void_t<Evaluated<T>>> { using Type = Evaluated<T>; };

enum class Kind { Float, Complex, Integer, Listed, Range, Fields, Opaque };

template <typename T> constexpr Kind kind_of() {
  if constexpr (std::is_floating_point_v<T>) return Kind::Float;
  else if constexpr (is_complex<T>) return Kind::Complex;
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) return Kind::Integer;
  else if constexpr (has<Listed, T>) return Kind::Listed;
  // The elements of one of Eigen's views need not be adjacent.
  else if constexpr (!std::is_same_v<T, typename Plain<T>::Type>) return Kind::Opaque;
  else if constexpr (has<Data, T>) return Kind::Range;
  else if constexpr (has<Bindings, T>) return Kind::Fields;
  else return Kind::Opaque;
}

// Calls `visit(a_numbers, b_numbers, count)` for each run of adjacent numbers in `a` and the same run in `b`.
// Throws where their shapes differ. A part that it cannot see into is an error if `Whole`, and otherwise skipped.
template <bool Whole, typename T, typename Visit> void for_each_run(const T &a, const T &b, const Visit &visit) {
  constexpr Kind kind = kind_of<T>();
  if constexpr (kind == Kind::Float || kind == Kind::Integer) {
    visit(const_cast<T *>(&a), const_cast<T *>(&b), std::size_t{1});
  } else if constexpr (kind == Kind::Complex) {
    using Pair = const typename T::value_type[2];
    for_each_run<Whole>(reinterpret_cast<Pair &>(a), reinterpret_cast<Pair &>(b), visit);
  } else if constexpr (kind == Kind::Listed) {
    for_each_run<Whole>(adjoin_fields(const_cast<T &>(a)), adjoin_fields(const_cast<T &>(b)), visit);
  } else if constexpr (kind == Kind::Range) {
    using Element = Bare<decltype(*std::data(a))>;
    const auto count = static_cast<std::size_t>(std::size(a));
    if (std::size(a) != std::size(b)) throw std::invalid_argument("adjoin: a value and its derivative differ in size");
    if constexpr (std::is_arithmetic_v<Element>) {
      if (count > 0) visit(const_cast<Element *>(std::data(a)), const_cast<Element *>(std::data(b)), count);
    } else {
      for (std::size_t i = 0; i < count; i++) for_each_run<Whole>(std::data(a)[i], std::data(b)[i], visit);
    }
  } else if constexpr (kind == Kind::Fields) {
    const auto with_a = [&](const auto &...a_fields) {
      std::apply([&](const auto &...b_fields) { (for_each_run<Whole>(a_fields, b_fields, visit), ...); }, fields_of(b));
    };
    std::apply(with_a, fields_of(a));
  } else {
    static_assert(!Whole, "adjoin: cannot find the floats in this type: let the lambda capture it, give it an "
                          "`adjoin_fields` function, or use adjoin::dup with a shadow of your own");
  }
}

template <bool Whole, typename T, typename Visit> void for_each_run_of_floats(const T &a, const T &b, Visit visit) {
  for_each_run<Whole>(a, b, [&](auto *in_a, auto *in_b, std::size_t count) {
    if constexpr (std::is_floating_point_v<Bare<decltype(*in_a)>>) visit(in_a, in_b, count);
  });
}

// Throws unless `shadow` has the shape of `value`, in memory of its own.
template <typename T> void require_shadow(const T &value, const T &shadow) {
  for_each_run_of_floats<false>(value, shadow, [](auto *floats, auto *derivatives, std::size_t) {
    if (floats == derivatives)
      throw std::invalid_argument("adjoin: a value and its derivative share memory, as copies of a view do");
  });
}

// A copy of `value`, with `map` applied to each float.
template <typename T, typename Map> T mapped(const T &value, Map map) {
  T copy = value;
  // Otherwise a view would have its owner's data changed.
  require_shadow(value, copy);
  for_each_run_of_floats<true>(copy, value, [&](auto *to, auto *from, std::size_t count) {
    for (std::size_t i = 0; i < count; i++) to[i] = map(from[i]);
  });
  return copy;
}

// Copies `from` into the memory that `to` already has.
template <typename T> void assign(T &to, const T &from) {
  for_each_run<true>(to, from, [](auto *into, auto *given, std::size_t count) {
    for (std::size_t i = 0; i < count; i++) into[i] = given[i];
  });
}

// Mixes into `hash` where the floats of `value` are.
template <typename T> void hash_placement(const T &value, std::size_t &hash) {
  constexpr auto prime = static_cast<std::size_t>(1099511628211);
  for_each_run_of_floats<false>(value, value, [&](auto *floats, auto *, std::size_t count) {
    hash = (hash * prime + reinterpret_cast<std::size_t>(floats)) * prime + count;
  });
}

// Tells the plugin which bytes of `value` are floats, by code that reads them all and never runs. A function
// that only copies its input would give no other sign.
template <typename T> void reveal_layout(const T &value) {
  static const volatile bool never = false;
  if (!never) return;
  for_each_run_of_floats<false>(value, value, [](auto *floats, auto *, std::size_t count) {
    for (std::size_t i = 0; i < count; i++)
      if (floats[i] > 0) __builtin_trap();
  });
}

} // namespace adjoin::detail

#pragma clang diagnostic pop

#endif
