// Regions in loops, and loops in regions. These also run with a budget so small that they are checkpointed.
#include "case.h"

enum { STEPS = 12 };

CASE(rotating_buffers) {
  double *past = calloc(n, sizeof *past), *now = calloc(n, sizeof *now), total = 0;
  for (int t = 0; t < STEPS; t++) {
#pragma omp parallel for
    for (int i = 1; i < n - 1; i++) past[i] = now[i] - 0.9 * past[i] + 0.3 * x[i] * (now[i - 1] + now[i + 1]) + y[i];
    double *newest = past;
    past = now, now = newest;
#pragma omp parallel for reduction(+ : total)
    for (int i = 0; i < n; i++) total += now[i] * now[i];
  }
  free(past), free(now);
  return total;
}

CASE(state_in_the_callers_memory) {
  double *change = malloc(n * sizeof *change);
  for (int t = 0; t < STEPS; t++)
#pragma omp parallel
  {
#pragma omp for schedule(dynamic, 8)
    for (int i = 0; i < n; i++) change[i] = sin(y[(i + 1) % n] * x[i]);
#pragma omp for schedule(guided) nowait
    for (int i = 0; i < n; i++) y[i] += 0.2 * change[i] * y[i];
  }
  free(change);
  return y[0];
}

// Where an entry lands depends on the order of the threads, so a replay has to repeat that order.
CASE(list_in_order_of_arrival) {
  double *values = calloc(n, sizeof *values);
  int *owners = malloc(n * sizeof *owners);
  for (int i = 0; i < n; i++) owners[i] = i;
  for (int t = 0; t < STEPS; t++) {
#pragma omp parallel for
    for (int k = 0; k < n; k++) y[owners[k]] += 0.1 * sin(values[k]);
    int count = 0;
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < n; i++) {
      double value = y[i] * x[i];
#pragma omp critical
      values[count] = value, owners[count++] = i;
    }
  }
  free(values), free(owners);
  return y[1];
}

CASE(forces_and_a_step_size) {
  double *force = malloc(n * sizeof *force), time = 0;
  while (time < 1) {
    double largest = 0;
    memset(force, 0, n * sizeof *force);
#pragma omp parallel for reduction(max : largest)
    for (int i = 1; i < n; i++) {
      double pull = x[i] * sin(y[i] - y[i - 1]);
      largest = fmax(largest, pull * pull);
#pragma omp atomic
      force[i] -= pull;
#pragma omp atomic
      force[i - 1] += pull;
    }
    double step = 0.093 / (1 + largest);
#pragma omp parallel for
    for (int i = 0; i < n; i++) y[i] += step * force[i];
    time += step;
  }
  free(force);
  return time;
}

CASE(random_numbers_are_drawn_once) {
  srand(7);
  for (int t = 0; t < STEPS; t++) {
    double kick;
#pragma omp parallel
    {
#pragma omp single
      kick = rand() / (double)RAND_MAX;
#pragma omp for
      for (int i = 0; i < n; i++) y[i] = sin(y[i] * x[i] + kick);
    }
  }
  return rand() / (double)RAND_MAX * y[0];
}

CASE(time_loop_in_each_iteration) {
  double total = 0;
#pragma omp parallel for reduction(+ : total)
  for (int i = 0; i < n; i++) {
    double position = y[i], speed = 0;
    for (int t = 0; t < 5 * STEPS; t++) speed -= 0.1 * sin(position) * x[t % n], position += 0.1 * speed;
    total += position * position;
  }
  return total;
}

CASE(time_loop_in_a_region) {
  double *other = calloc(n, sizeof *other);
#pragma omp parallel
  {
    double *from = y, *to = other;
    for (int t = 0; t < STEPS; t++) {
#pragma omp for
      for (int i = 1; i < n - 1; i++) to[i] = x[i] * from[i] + 0.2 * from[i - 1] * from[i + 1];
      double *newest = to;
      to = from, from = newest;
    }
  }
  free(other);
  return y[1];
}

__attribute__((noinline)) static double norm(int n, const double *x, double shift) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) sum += sin(x[i] + shift) * x[i];
  return sum;
}

CASE(region_in_a_sum) {
  double total = 0;
  for (int k = 0; k < STEPS; k++) total += norm(n, x, y[k % n]) * y[0];
  return total;
}
