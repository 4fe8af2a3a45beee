// `quantise` has no IR, and a rule for reverse mode alone, which passes the gradient straight through.
#include <adjoin.h>

double quantise(double);
__asm__(".text\n.globl quantise\nquantise: roundsd $0, %xmm0, %xmm0\nret");

static double quantise_augmented(double x) { return quantise(x); }
static double quantise_reverse(double x, double seed) { return seed; }
ADJOIN_GRADIENT(quantise, quantise_augmented, quantise_reverse);

double f(double x) { return x * quantise(x); }
