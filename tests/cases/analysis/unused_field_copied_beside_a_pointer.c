// A struct with a pointer is copied whole between arguments, and its float field is never used as a float.
// or: refused
#include <adjoin.h>

typedef struct { double *data, scale; long count; } Series;

static double f(const Series *from, Series *to) {
  *to = *from;
  return to->data[0] * to->data[0];
}

int main(void) {
  double data = 3, d_data = 0;
  Series from = {&data, 2, 1}, d_from = {&d_data, 1, 1}, to = {0}, d_to = {0, 5, 0};
  __adjoin_autodiff((void *)f, &from, &d_from, &to, &d_to);
  return d_data != 6 || d_from.scale != 6 || d_to.scale != 0;
}
