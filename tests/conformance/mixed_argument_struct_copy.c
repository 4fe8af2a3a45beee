// Copies whole structs from one argument to another, and computes with only some of their fields.
#include "case.h"

typedef struct { double position, velocity; int id; double mass; } Body;

static void advance(const Body *from, Body *to, int count) {
  for (int i = 0; i < count; i++) {
    to[i] = from[count - 1 - i];
    to[i].position += 0.1 * sin(to[i].velocity) * to[i].id;
  }
}

static double f(const double *x) {
  Body from[2] = {{x[0], x[1], 1, x[2]}, {x[3], x[4], 2, x[5]}}, to[2];
  advance(from, to, 2);
  return to[0].position + 2 * to[0].velocity + 3 * to[0].mass + 4 * to[1].position + 5 * to[1].mass;
}

static void gradient(const double *x, double *dx) {
  Body from[2] = {{x[0], x[1], 1, x[2]}, {x[3], x[4], 2, x[5]}}, to[2], dfrom[2] = {0}, dto[2] = {{1, 2, 0, 3}, {4, 0, 0, 5}};
  __enzyme_autodiff((void *)advance, from, dfrom, to, dto, 2);
  for (int i = 0; i < 2; i++) dx[3 * i] += dfrom[i].position, dx[3 * i + 1] += dfrom[i].velocity, dx[3 * i + 2] += dfrom[i].mass;
}
CASE_WITH(f, gradient, 0.5, 1.2, 0.7, 0.4, -0.8, 2.0)
