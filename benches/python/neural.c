// Solves a batch of neural ODEs, u' = outer tanh(inner u + bias), by Runge and Kutta's 3/8 rule.
#include <math.h>

enum { STATES = 2 };

typedef struct {
  int width;
  const double *inner, *bias, *outer;
} Network;

static void slope(const Network *net, const double *u, double *du) {
  double units[net->width];
  for (int h = 0; h < net->width; h++) {
    double sum = net->bias[h];
    for (int i = 0; i < STATES; i++) sum += u[i] * net->inner[i * net->width + h];
    units[h] = tanh(sum);
  }
  for (int i = 0; i < STATES; i++) {
    double sum = 0;
    for (int h = 0; h < net->width; h++) sum += units[h] * net->outer[h * STATES + i];
    du[i] = sum;
  }
}

static void advance(const Network *net, double step, const double *u, double *next) {
  double k[4][STATES], trial[STATES];
  slope(net, u, k[0]);
  for (int i = 0; i < STATES; i++) trial[i] = u[i] + step / 3 * k[0][i];
  slope(net, trial, k[1]);
  for (int i = 0; i < STATES; i++) trial[i] = u[i] + step * k[1][i] - step / 3 * k[0][i];
  slope(net, trial, k[2]);
  for (int i = 0; i < STATES; i++) trial[i] = u[i] + step * (k[0][i] - k[1][i] + k[2][i]);
  slope(net, trial, k[3]);
  for (int i = 0; i < STATES; i++) next[i] = u[i] + step / 8 * (k[0][i] + 3 * (k[1][i] + k[2][i]) + k[3][i]);
}

void solve(int batch, int width, int steps, double step, const double *starts, const double *inner, const double *bias,
           const double *outer, double *restrict paths) {
  Network net = {width, inner, bias, outer};
  for (int i = 0; i < batch * STATES; i++) paths[i] = starts[i];
  for (int t = 0; t < steps; t++) {
    double *now = paths + t * batch * STATES, *next = now + batch * STATES;
    for (int b = 0; b < batch; b++) advance(&net, step, now + b * STATES, next + b * STATES);
  }
}
