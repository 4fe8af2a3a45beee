// A workspace is mapped and unmapped for each step, and starts as zeros each time. Weights come from a mapped file.
#include <sys/mman.h>

#include "case.h"

static double f(const double *x) {
  const double given[3] = {0.5, 2, -1};
  FILE *file = tmpfile();
  fwrite(given, sizeof given, 1, file), fflush(file);
  const double *weights = mmap(NULL, sizeof given, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  double total = 1;
  for (int step = 0; step < 3; step++) {
    double *work = mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (work == MAP_FAILED) abort();
    madvise(work, 1 << 16, MADV_SEQUENTIAL);
    for (int i = step; i < 3; i++) work[1000 * i] += x[i] * total * weights[i];
    for (int i = 0; i < 3; i++) total += sin(work[1000 * i]);
    if (munmap(work, 1 << 16)) abort();
  }
  munmap((void *)weights, sizeof given), fclose(file);
  return total;
}

CASE(f, 0.7, 1.3, 0.2)
