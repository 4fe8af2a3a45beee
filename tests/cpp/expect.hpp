// Checks that report their line, and make the program fail at its end.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <exception>
#include <initializer_list>

inline int failures = 0;

inline void expect(std::initializer_list<long double> got, std::initializer_list<long double> wanted,
                   int line = __builtin_LINE()) {
  bool is_right = got.size() == wanted.size();
  for (size_t i = 0; is_right && i < got.size(); i++)
    is_right = std::fabs(got.begin()[i] - wanted.begin()[i]) <= 1e-12 * std::fabs(wanted.begin()[i]);
  if (is_right) return;
  failures++;
  std::printf("line %d: got", line);
  for (long double entry : got) std::printf(" %Lg", entry);
  std::printf("\n");
}

template <typename F> void expect_throw(const char *fragment, F f, int line = __builtin_LINE()) {
  try {
    f();
  } catch (const std::exception &error) {
    if (std::strstr(error.what(), fragment)) return;
  }
  failures++;
  std::printf("line %d: nothing threw \"%s\"\n", line, fragment);
}

inline int verdict() {
  std::puts(failures ? "wrong" : "right");
  return failures > 0;
}
