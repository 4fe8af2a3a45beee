// Five doubles are copied, and the file also has a struct of forty bytes with a float in it.
#include <adjoin.h>
#include <string.h>

typedef struct { int id; float mass; double position[4]; } Body;
static Body bodies[2];

static double f(const double *x, double *y, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * bodies[i & 1].mass;
  memcpy(y, x, 5 * sizeof *x);
  return sum;
}

int main(int count, char **words) {
  double x[5] = {1, 2, 3, 4, 5}, dx[5] = {0}, y[5], dy[5] = {1, 1, 1, 1, 1};
  bodies[count - 1].mass = 2;
  __adjoin_autodiff((void *)f, x, dx, y, dy, count + 2);
  return dx[0] != 3 || dx[1] != 1 || dx[4] != 1;
}
