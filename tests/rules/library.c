// What the other programs link with, and cannot see.
#include <stdlib.h>

void multiply(int n, const double *a, const double *b, double *out) {
  for (int i = 0; i < n; i++) out[i] = a[i] * b[i];
}

void triple(const float *in, float *out) { *out = 3 * *in; }
void triple_augmented(const float *in, float *d_in, float *out, float *d_out) { triple(in, out); }
void triple_reverse(const float *in, float *d_in, float *out, float *d_out) { *d_in += 3 * *d_out, *d_out = 0; }

double measure(double x) { return 2 * x; }

// Gives out the block that was freed last, so that stale reads show.
static void *spare;
void *pool_take(int *count, size_t bytes) {
  void *block = spare ? spare : malloc(64);
  spare = NULL, ++*count;
  return block;
}
void pool_give(int *count, void *block) { free(spare), spare = block, --*count; }
