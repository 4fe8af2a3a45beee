// Compares the derivatives of each parallel case with those of its serial twin, and those with finite differences.
//
// Usage: ./program ROUNDS SIZE...     Prints a line for each case, and fails if any is wrong.
#include <stdio.h>

#include "case.h"

enum { MOST_CASES = 64, LARGEST = 4096 };

static Case cases[2][MOST_CASES];
static int counts[2];

void add_case(int is_parallel, Case added) { cases[is_parallel][counts[is_parallel]++] = added; }

typedef struct State {
  double x[LARGEST], dx[LARGEST], y[LARGEST], dy[LARGEST], result;
} State;

static void start(State *state, int n) {
  for (int i = 0; i < n; i++) {
    state->x[i] = 0.6 + 0.4 * sin(1.7 * i * i + 0.3), state->y[i] = 0.5 * cos(0.9 * i);
    state->dx[i] = cos(2.3 * i), state->dy[i] = sin(1.1 * i + 1);
  }
  state->result = 0;
}

static void derive(Case of, int is_forward, int n, State *state) {
  start(state, n);
  if (is_forward) state->result = of.tangent(n, state->x, state->dx, state->y, state->dy);
  else of.gradient(n, state->x, state->dx, state->y, state->dy);
}

static int are_close(const double *found, const double *expected, int n, double tolerance) {
  double largest = 1;
  for (int i = 0; i < n; i++) largest = fmax(largest, fabs(expected[i]));
  for (int i = 0; i < n; i++)
    if (!(fabs(found[i] - expected[i]) <= tolerance * largest))
      return printf("  entry %d is %.17g, not %.17g\n", i, found[i], expected[i]), 0;
  return 1;
}

static int agree(const State *a, const State *b, int n) {
  const double rounding = 1e-10;
  return are_close(a->dx, b->dx, n, rounding) && are_close(a->dy, b->dy, n, rounding) &&
         are_close(a->y, b->y, n, rounding) && are_close(&a->result, &b->result, 1, rounding);
}

// The slope of the result plus the seeded outputs, along one direction, both ways.
static int matches_differences(Case serial, int n, const State *gradient) {
  static State seeds, moved;
  const double step = 1e-6;
  double slope = 0, difference = 0;
  start(&seeds, n);
  for (int i = 0; i < n; i++) slope += (gradient->dx[i] - seeds.dx[i]) * cos(i) + gradient->dy[i] * sin(i);
  for (int sign = -1; sign <= 1; sign += 2) {
    start(&moved, n);
    for (int i = 0; i < n; i++) moved.x[i] += sign * step * cos(i), moved.y[i] += sign * step * sin(i);
    double total = serial.value(n, moved.x, moved.y);
    for (int i = 0; i < n; i++) total += seeds.dy[i] * moved.y[i];
    difference += sign * total / (2 * step);
  }
  return are_close(&slope, &difference, 1, 1e-4);
}

static int is_right(Case serial, Case parallel, int n, int rounds) {
  static State expected, found;
  for (int is_forward = 0; is_forward < 2; is_forward++) {
    derive(serial, is_forward, n, &expected);
    if (!is_forward && !matches_differences(serial, n, &expected)) return puts("  against differences"), 0;
    for (int round = 0; round < (is_forward ? 1 + rounds / 8 : rounds); round++)
      for (int threads = 1; threads <= 4; threads *= 2) {
        omp_set_num_threads(threads);
        derive(parallel, is_forward, n, &found);
        if (!agree(&found, &expected, n))
          return printf("  in %s mode, with size %d and %d threads\n", is_forward ? "forward" : "reverse", n, threads), 0;
      }
  }
  return 1;
}

int main(int argc, char **argv) {
  int failures = !counts[0] || counts[0] != counts[1];
  for (int i = 0; i < counts[1]; i++) {
    int right = !strcmp(cases[0][i].name, cases[1][i].name);
    for (int at = 2; at < argc; at++) right = right && is_right(cases[0][i], cases[1][i], atoi(argv[at]), atoi(argv[1]));
    printf("%s: %s\n", cases[1][i].name, right ? "right" : "WRONG"), fflush(stdout);
    failures += !right;
  }
  return failures > 0;
}
