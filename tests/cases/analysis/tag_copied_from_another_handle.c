// The low bits of one handle become both tags of the next.
#include <adjoin.h>
#include <stdint.h>

static uintptr_t tag(double *pointer, unsigned bits) { return (uintptr_t)pointer + (bits & 7) + ((uintptr_t)bits << 56); }
static double *untag(uintptr_t handle) { return (double *)(handle & 0xfffffffffffff8); }

static double f(double *a, double *b, int n) {
  uintptr_t handle = tag(b, n);
  for (int i = 0; i < n; i++) handle = tag(a, handle & 7);
  return *untag(tag(untag(handle), (unsigned char)((uintptr_t)b >> 8))) * *b;
}

int main(int count, char **words) {
  double a = 2, b = 3, da = 0, db = 0;
  __adjoin_autodiff((void *)f, &a, &da, &b, &db, count + 2);
  return da != 3 || db != 2;
}
