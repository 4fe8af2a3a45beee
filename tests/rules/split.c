// Split mode. Between the halves the inputs are spoilt, and other derivatives run.
#include <stdlib.h>
#include <string.h>

#include "expect.h"

typedef struct { void *tape; double value; } Taped;
Taped __enzyme_augmentfwd(void *, ...);
double __enzyme_augmentfwd_value(void *, ...), __enzyme_reverse(void *, ...), __enzyme_autodiff(void *, ...);
int __enzyme_augmentsize(void *, ...);
void *__enzyme_virtualreverse(void *), __adjoin_free_tape(void *);
extern int enzyme_dup, enzyme_out, enzyme_const, enzyme_allocated, enzyme_tape, enzyme_nofree;

static double total;

// Keeps derivatives in a variable, on the heap, in a global and in a union.
static double mixed(const double *x, int n, double scale) {
  double powers[8], *sum = calloc(1, sizeof *sum);
  volatile union { double real; float halves[2]; } cell;
  total = 0;
  for (int i = 0; i < n; i++) powers[i] = x[i] * x[i];
  for (int i = n; i--;) sum[i / n] += powers[i] * x[i], total += powers[i];
  cell.halves[0] = scale, cell.real = cell.halves[0] * sum[0];
  free(sum);
  return cell.real + total;
}

static void squares(double *v, int n) {
  for (int i = 0; i < n; i++) v[i] *= v[(i + 1) % n];
}

typedef struct { void *tape; double *array, *shadow; } Made;
Made __enzyme_augmentfwd_made(void *, ...);

static double *make(double x) {
  double *array = malloc(2 * sizeof *array);
  array[0] = x * x, array[1] = 3 * x;
  return array;
}

static double cube(double x) { return x * x * x; }
static double through(double (**f)(double), double x) { return (*f)(x); }

int main(void) {
  double x[] = {2, 3}, dx[2] = {0}, other[2] = {0};
  Taped first = __enzyme_augmentfwd(mixed, x, dx, 2, 10.0);
  x[0] = 1;
  Taped second = __enzyme_augmentfwd(mixed, x, dx, 2, 10.0);
  x[0] = x[1] = NAN;
  EXPECT(first.value, 363), EXPECT(second.value, 290);
  for (int run = 1; run <= 3; run++) {
    EXPECT(__enzyme_reverse(mixed, enzyme_nofree, x, dx, 2, 10.0, 2.0, first.tape), 70);
    EXPECT(dx[0], 248 * run), EXPECT(dx[1], 552 * run);
  }
  __adjoin_free_tape(first.tape);
  EXPECT(__enzyme_reverse(mixed, x, other, 2, 10.0, 1.0, second.tape), 28);
  EXPECT(other[0], 32), EXPECT(other[1], 276);

  // The seeds may be set after the forward half.
  double v[] = {2, 3}, dv[2];
  int bytes = __enzyme_augmentsize(squares, enzyme_dup, enzyme_const);
  char *tape = malloc(bytes);
  __enzyme_augmentfwd_value(squares, enzyme_allocated, bytes, enzyme_tape, tape, v, dv, 2);
  dv[0] = 1, dv[1] = 10;
  __enzyme_reverse(squares, enzyme_allocated, bytes, enzyme_tape, tape, v, dv, 2);
  EXPECT(v[0], 6), EXPECT(v[1], 18), EXPECT(dv[0], 93), EXPECT(dv[1], 122);
  EXPECT(__enzyme_augmentfwd_value(cube, enzyme_allocated, bytes, enzyme_tape, tape, 2.0), 8);
  EXPECT(__enzyme_reverse(cube, enzyme_allocated, bytes, 2.0, 0.5, tape), 6);
  free(tape);

  Made made = __enzyme_augmentfwd_made(make, 2.0);
  made.shadow[0] = 1, made.shadow[1] = 10;
  EXPECT(made.array[1], 6), EXPECT(__enzyme_reverse(make, 2.0, made.tape), 34);
  free(made.array), free(made.shadow);

  double (*f)(double) = cube, (*df)(double) = __enzyme_virtualreverse(cube);
  EXPECT(__enzyme_autodiff(through, &f, &df, 2.0), 12);
  return report();
}
