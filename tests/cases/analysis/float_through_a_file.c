// A state is written to a restart file and read into another array.
// or: refused
#include "case.h"

static double f(const double *x) {
  double state[] = {x[0] * x[0], x[1]}, again[2];
  FILE *file = tmpfile();
  fwrite(state, sizeof state, 1, file), rewind(file);
  if (fread(again, sizeof again, 1, file) != 1) abort();
  fclose(file);
  return x[1] * again[0];
}
CASE(f, 0.7, 1.3)
