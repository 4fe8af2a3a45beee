// A stack machine whose words are doubles, or integers and pointers hidden in NaNs.
#include <stdint.h>
#include "case.h"

#define INTEGER 0xfff9000000000000u
#define POINTER 0xfffa000000000000u
#define PAYLOAD 0x0000ffffffffffffu
static const char *volatile code = "0p*i+1*2+p*";

static uint64_t box(double number) {
  uint64_t word;
  memcpy(&word, &number, sizeof word);
  return word;
}

static double unbox(uint64_t word) {
  if ((word & ~PAYLOAD) == INTEGER) return (int32_t)word;
  if ((word & ~PAYLOAD) == POINTER) return *(const double *)(word & PAYLOAD);
  double number;
  memcpy(&number, &word, sizeof number);
  return number;
}

static double f(const double *x) {
  uint64_t stack[8], *top = stack;
  for (const char *op = code; *op; op++) {
    if (*op == 'p') *top++ = POINTER | (uintptr_t)&x[2];
    else if (*op == 'i') *top++ = INTEGER | 3;
    else if (*op == '*') top--, top[-1] = box(unbox(top[-1]) * unbox(*top));
    else if (*op == '+') top--, top[-1] = box(unbox(top[-1]) + unbox(*top));
    else *top++ = box(x[*op - '0']);
  }
  return unbox(stack[0]);
}
CASE(f, 0.5, 1.2, 0.7)
