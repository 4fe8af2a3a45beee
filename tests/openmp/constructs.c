// Each directive and clause.
#include <sched.h>

#include "case.h"

CASE(parallel_by_thread_number) {
#pragma omp parallel
  for (int i = omp_get_thread_num(); i < n; i += omp_get_num_threads()) y[i] = sin(x[i]) * y[i] * x[0];
  return y[0];
}

CASE(schedules) {
#pragma omp parallel for schedule(static)
  for (int i = 1; i < n; i++) y[i] *= x[i] * x[i - 1];
#pragma omp parallel for schedule(static, 3)
  for (long i = n - 1; i >= 0; i--) y[i] = sin(y[i]) + x[i / 2];
#pragma omp parallel for schedule(dynamic, 2)
  for (unsigned i = 0; i < (unsigned)n; i++) y[i] *= x[(7 * i) % n];
#pragma omp parallel for schedule(guided)
  for (size_t i = 0; i < (size_t)n; i += 2) y[i] = exp(y[i] * x[n - 1 - i]);
#pragma omp parallel for schedule(runtime) collapse(2)
  for (int i = 0; i < n / 3; i++)
    for (int j = 0; j < 3; j++) y[3 * i + j] *= x[i] + x[j];
  return 0;
}

CASE(private_variables) {
  double scratch, scale = x[0] * x[1], last = 0, weights[20];
  float narrow = 0.5;
  for (int k = 0; k < 20; k++) weights[k] = x[k % n] * k;
#pragma omp parallel for private(scratch) firstprivate(scale, weights, narrow) lastprivate(last)
  for (int i = 0; i < n; i++) {
    scratch = scale * x[i];
    y[i] = scratch * scratch + weights[i % 20] * y[i] * narrow;
    last = scratch * y[i];
  }
  return last * scale;
}

CASE(barriers) {
  double *halfway = malloc(n * sizeof *halfway);
#pragma omp parallel
  for (int step = 0; step < 3; step++) {
#pragma omp for nowait
    for (int i = 0; i < n; i++) halfway[i] = y[(i + n / 2) % n] * x[i];
#pragma omp barrier
#pragma omp for
    for (int i = 0; i < n; i++) y[i] = sin(halfway[n - 1 - i] * halfway[i]) + y[i];
  }
  free(halfway);
  return y[1];
}

// One thread overwrites what the others read before the barrier, and use after it.
CASE(single_and_master) {
  double shared = x[0];
#pragma omp parallel
  {
    double before = shared;
#pragma omp barrier
#pragma omp single
    shared = shared * y[0] + x[1];
#pragma omp for
    for (int i = 0; i < n; i++) y[i] = y[i] * before * shared;
#pragma omp master
    shared = sin(shared * y[n - 1]);
#pragma omp single nowait
    y[0] *= x[2];
  }
  return shared * shared;
}

CASE(sections) {
  double a = x[0], b = x[1];
#pragma omp parallel sections
  {
#pragma omp section
    for (int i = 0; i < n; i++) a = sin(a + x[i]);
#pragma omp section
    for (int i = 0; i < n; i++) b = cos(b * x[i]), y[i] *= b;
  }
  return a * b;
}

// The product's partial derivatives depend on the order in which the threads came.
CASE(critical) {
  double product = y[0], best = -1, sum = 0;
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < n; i++) {
    double factor = 1 + sin(9 * x[i]) / n;
#pragma omp critical
    product *= factor;
#pragma omp critical(best)
    {
      if (x[i] * y[i] > best) best = x[i] * y[i];
#pragma omp critical(inner)
      sum += factor * factor;
    }
  }
  return product * best + sum;
}

CASE(atomic_sums) {
  double total = x[0];
  int count = 0;
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    total += x[i] * x[i];
#pragma omp atomic
    y[i % 3] -= x[i] * x[n - 1 - i];
#pragma omp atomic
    y[2] += 0.25;
#pragma omp atomic
    count++;
  }
  return total * y[1] / count;
}

CASE(other_atomics) {
  double product = x[1], sum = 0, squares = 0, copy = 0;
  int next = 0;
#pragma omp parallel
  {
    for (;;) {
      int i;
      double before;
#pragma omp atomic capture
      i = next++;
      if (i >= n) break;
#pragma omp atomic
      product *= 1 + x[i] / n;
#pragma omp atomic capture
      {
        before = sum;
        sum += x[i];
      }
      // Whatever the order, these add up to the square of the sum.
#pragma omp atomic
      squares += x[i] * (2 * before + x[i]);
    }
#pragma omp barrier
    double seen;
#pragma omp atomic read
    seen = product;
#pragma omp atomic write
    copy = seen * seen;
  }
  return squares / n + copy;
}

// Each thread waits for the one before it. Only the fences put their work in order.
CASE(hand_over_by_fences) {
  int finished = 0;
#pragma omp parallel
  {
    int own = omp_get_thread_num(), count = omp_get_num_threads();
    while (__atomic_fetch_or(&finished, 0, __ATOMIC_RELAXED) != own) sched_yield();
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    for (int i = 1 + own * (n - 1) / count; i <= (own + 1) * (n - 1) / count; i++) y[i] = sin(y[i - 1]) + x[i];
    __atomic_thread_fence(__ATOMIC_RELEASE);
    __atomic_fetch_add(&finished, 1, __ATOMIC_RELAXED);
  }
  return y[n - 1];
}

CASE(simd) {
  double dot = 0;
#pragma omp simd reduction(+ : dot)
  for (int i = 0; i < n; i++) dot += x[i] * y[i];
#pragma omp parallel for simd
  for (int i = 1; i < n; i++) y[i] = y[i] * dot + x[i] * x[i - 1];
  return dot;
}

CASE(reductions) {
  double sum = x[0], product = x[1], most = -9, least = 9, bins[5] = {x[2]};
  int count = 0;
#pragma omp parallel for reduction(+ : sum, count, bins[:5]) reduction(* : product) reduction(max : most) reduction(min : least)
  for (int i = 0; i < n; i++) {
    sum += sin(x[i] * y[i]), product *= 1 + x[i] * y[i] / n, count += x[i] > 0.5;
    most = fmax(most, x[i] + y[i]);
    if (x[i] * y[i] < least) least = x[i] * y[i];
    bins[i % 5] += x[i] * x[i];
  }
  return sum * product + most * least * count + bins[0] * bins[4] / n;
}

typedef struct Moments {
  double weight, first;
} Moments;
#pragma omp declare reduction(merge:Moments : omp_out.weight += omp_in.weight, omp_out.first += omp_in.first)

CASE(reduction_used_in_its_region) {
  Moments all = {0, 0};
#pragma omp parallel
  {
#pragma omp for reduction(merge : all) schedule(dynamic, 4)
    for (int i = 0; i < n; i++) all.weight += x[i], all.first += x[i] * y[i];
#pragma omp for
    for (int i = 0; i < n; i++) y[i] *= y[i] - all.first / all.weight;
  }
  return all.first;
}

CASE(if_and_num_threads) {
  double sum = 0;
#pragma omp parallel for if (n > 20) num_threads(3)
  for (int i = 0; i < n; i++) {
#pragma omp atomic
    sum += x[i] * y[i];
  }
#pragma omp parallel for proc_bind(close)
  for (int i = 0; i < n; i++) y[i] *= sum;
  return sum;
}

__attribute__((noinline)) static void scale_in_team(int n, const double *x, double *y, double *total) {
#pragma omp for reduction(+ : total[:1])
  for (int i = 0; i < n; i++) y[i] *= x[n - 1 - i], total[0] += y[i];
}

CASE(orphaned_loop) {
  double total = 0;
  scale_in_team(n, x, y, &total);
#pragma omp parallel
  scale_in_team(n, x, y, &total);
  return total * total;
}

CASE(nested_regions) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double row = 0;
#pragma omp parallel
#pragma omp for reduction(+ : row)
    for (int j = 0; j < 3; j++) row += x[(i + j) % n] * y[i];
    y[i] = row * row;
  }
  return y[0];
}
