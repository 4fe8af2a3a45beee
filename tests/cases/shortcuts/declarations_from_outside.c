// Declares a function, a global and a variable inactive, and gives two rules, with no edit to the source.
// run: printf '\357\273\277inactive gai*  # a comment\r\ninactive bias\r\n\r\nlike soft_plus log1p\r\n' >$T/rules && clang-22 $(adjoin flags clang --declarations $T/rules --declare 'inactive step in f' --declare 'gradient clip clip_first clip_back') $O $F -lm -o $T/a && $T/a
// run: clang-22 $(adjoin flags lld --declare 'inactive gain' --declare 'inactive bias' --declare 'like soft_plus log1p' --declare 'inactive step in f' --declare 'gradient clip clip_first clip_back') $O $F -lm -o $T/a && $T/a
// run: ! adjoin flags clang --declare 'constant gain' && clang-22 $(adjoin flags clang --declare 'inactive gian') $O -c $F -o $T/a.o 2>&1 | grep 'gian.*names nothing'
#include <adjoin.h>
#include <math.h>

static double bias;
static double gain(double x) { return 3 * x; }
static double soft_plus(double x) { return x < 2 ? 0.5 : 1; }
static double clip(double x) { return x; }
double clip_first(double x) { return x; }
double clip_back(double x, double seed) { return 1000 * seed; }

static double f(double x) {
  double step = x * x;
  bias = 5 * x;
  return gain(x) * x + bias + 10 * step * x + soft_plus(x) + clip(x);
}

int main(int count, char **) { return __adjoin_autodiff((void *)f, 1.0 * count) != 3 + 10 + 0.5 + 1000; }
