// The text goes from a stream to a string, is edited there, and is parsed from a part of it.
// or: refused
#include <adjoin.h>
#include <cmath>
#include <sstream>
#include <string>

static double f(double x) {
  std::ostringstream out;
  out.precision(17);
  out << "value=" << x * x;
  std::string edited;
  for (char letter : out.str()) edited += letter == '=' ? ' ' : letter;
  return x * std::stod(edited.substr(6));
}

int main() { return std::abs(__adjoin_autodiff((void *)f, 1.5) - 6.75) > 1e-9; }
