// Inactive functions and globals, functions like libm's, and allocators: by globals, and by attributes.
#include <stddef.h>

#include "expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
#define BOTH_MODES(f, x, wanted) EXPECT(__enzyme_autodiff(f, x), wanted), EXPECT(__enzyme_fwddiff(f, x, 1.0), wanted)

double measure(double);
void *__enzyme_inactivefn_measure = measure;
static inline double same(double x) { return x; }
void *__enzyme_inactivefn_same[] = {same};
__attribute__((enzyme_inactive)) static double twice(double x) { return 2 * x; }
static double with_inactive_functions(double x) { return x * (measure(x) + same(x) + twice(x)); }

static double last, history[4];
void *__enzyme_inactive_global_last = &last, *__enzyme_inactive_global_history = history;
__attribute__((enzyme_inactive)) static double latest;
__attribute__((noinline)) static void remember(double *place, double x) { *place = x; }
static double with_inactive_globals(double x) {
  last = x, latest = x;
  remember(history + (int)x, x);
  return x * (last + latest + history[3]);
}

static double rough_log(double x) { return 2 * x; }
void *__enzyme_function_like_log[] = {rough_log, "log1p"};
__attribute__((enzyme_function_like("sin"))) static float rough_sine(float x) { return x; }
static double with_likenesses(double x) { return x * rough_log(x) + rough_sine(x - 3); }

void *pool_take(int *count, size_t bytes), pool_give(int *count, void *block);
void *__enzyme_allocation_like_pool[] = {pool_take, (void *)1, "0,-1", pool_give};
static int blocks;
static double with_pool(double x) {
  for (int i = 0; i < 3; i++) {
    volatile int last = 1;
    double *block = pool_take(&blocks, 2 * sizeof *block);
    block[0] = block[1] = x;
    x = block[0] * block[last];
    pool_give(&blocks, block);
  }
  return x;
}

int main(void) {
  BOTH_MODES(with_inactive_functions, 3.0, 15);
  BOTH_MODES(with_inactive_globals, 3.0, 9);
  BOTH_MODES(with_likenesses, 3.0, 6 + 0.75 + 1);
  BOTH_MODES(with_pool, 2.0, 8 * 128);
  BOTH_MODES(exp, 0.0, 1);
  EXPECT(blocks, 0);
  return report();
}
