// Signs, selection and a swap, all done on the bits of floats.
#include <stdint.h>
#include "case.h"

typedef union { double number; uint64_t bits; uint32_t halves[2]; } Word;
static const uint64_t SIGN = 1ull << 63;

static double f(const double *x) {
  double sum = 0;
  for (int i = 0; i < 4; i++) {
    Word a = {x[i]}, b = {x[(i + 1) % 4] * 1.5};
    uint64_t mask = -(uint64_t)(a.number < b.number);
    Word least = {.bits = (a.bits & mask) | (b.bits & ~mask)};
    Word signed_like = {.bits = (a.bits & ~SIGN) | (b.bits & SIGN)};
    Word flipped = b;
    flipped.halves[1] ^= (uint32_t)i << 31;
    int exponent = (int)(a.bits >> 52 & 0x7ff) - 1023;
    sum += least.number * signed_like.number + flipped.number * exponent;
  }
  return sum;
}
CASE(f, 0.3, -1.2, 0.7, -2.6)
