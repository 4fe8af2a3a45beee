// Every function of the derivative is hardened as the original is.
// run: clang-22 $AD $INC $O -fstack-protector-all -S $F -o - | awk '/^"?adjoin\..*:/ {name = $1; all++} name && /__stack_chk_fail/ {guarded++; name = ""} END {exit !(all && guarded == all)}'
#include "case.h"

static double f(const double *x) {
  double powers[8] = {x[0]};
  for (int i = 1; i < 8; i++) powers[i] = powers[i - 1] * x[i % 2];
  return powers[(int)x[2]];
}

CASE(f, 0.7, 1.3, 5.5)
