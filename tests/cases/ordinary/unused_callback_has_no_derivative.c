// Another function of the pointer's type calls code with no body. It stops the program only if it is reached.
// run: clang-22 $AD $O -g $F -lm -ldl -o $T/a && $T/a && { $T/a other 2>&1 | grep 'reached `tabled`'; }
#include <adjoin.h>
#include <math.h>

struct model {
  double (*response)(double);
};

__attribute__((weak)) double table(double load) { return load; }
static double saturating(double load) { return load / (1 + load); }
static double tabled(double load) { return 3 * table(load); }

static double cost(const struct model *model, double load) { return load * model->response(load); }

int main(int argc, char **argv) {
  struct model model = {argc > 1 ? tabled : saturating};
  return !(fabs(__adjoin_autodiff((void *)cost, adjoin_const, &model, 1.0) - 0.75) < 1e-12);
}
