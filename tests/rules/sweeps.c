// Each rule gives twice the true derivative, or its function has no body here, so a result shows which was used.
#include <math.h>
#include <stdlib.h>

#include "expect.h"

double __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
extern int enzyme_const, enzyme_width;

typedef struct { double value, tangent; } Dual;
typedef struct { void *tape; double value; } Taped;
typedef struct { double dx, dy, dz; } Three;
Three __enzyme_fwddiff_three(void *, ...), __enzyme_autodiff_three(void *, ...);

// Numbers by value, with a tape. The adjoints come back through memory.
static double product(double x, int power, double y, double z) { return pow(x, power) * y * z; }
static int tapes;
static Taped product_augmented(double x, int power, double y, double z) {
  double *tape = malloc(sizeof *tape);
  *tape = product(x, power, y, z), tapes++;
  return (Taped){tape, *tape};
}
static Three product_reverse(double x, int power, double y, double z, double seed, double *tape) {
  double scaled = 2 * seed * *tape;
  free(tape), tapes--;
  return (Three){scaled * power / x, scaled / y, scaled / z};
}
static Dual product_forward(double x, double dx, int power, double y, double dy, double z, double dz) {
  double value = product(x, power, y, z);
  return (Dual){value, 2 * value * (power * dx / x + dy / y + dz / z)};
}
void *__enzyme_register_gradient_product[] = {product, product_augmented, product_reverse};
void *__enzyme_register_derivative_product[] = {product, product_forward};

static double products(double x) {
  double total = 0;
  for (int power = 1; power <= 3; power++) total += product(x, power, 5, x);
  return total;
}

// The optimiser must not see that this returns its argument.
static inline float clip(float x) { return x; }
static float clip_augmented(float x) { return x; }
static float clip_reverse(float x, float seed) { return fminf(seed, 1); }
void *__enzyme_register_gradient_clip[] = {clip, clip_augmented, clip_reverse};
static double clipped(double x) { return 7 * clip(3 * x); }

// A rule for a function of libm that clang writes as an intrinsic. Its sweeps return no value.
static void floor_augmented(double x) {}
static double floor_reverse(double x, double seed) { return seed; }
static double floor_forward(double x, double dx) { return dx; }
void *__enzyme_register_gradient_floor[] = {floor, floor_augmented, floor_reverse};
void *__enzyme_register_derivative_floor[] = {floor, floor_forward};
static double straight_through(double x) { return x * floor(x); }

static double slope_of_through(double x) { return __enzyme_autodiff(straight_through, x); }

// Arrays, in a library. The reverse reads its arguments again.
void multiply(int n, const double *a, const double *b, double *out);
static void *multiply_augmented(int n, const double *a, double *da, const double *b, double *db, double *out, double *dout) {
  multiply(n, a, b, out);
  return NULL;
}
static void multiply_reverse(int n, const double *a, double *da, const double *b, double *db, double *out, double *dout, void *tape) {
  for (int i = 0; i < n; i++) da[i] += dout[i] * b[i], db[i] += dout[i] * a[i], dout[i] = 0;
}
static void multiply_forward(int n, const double *a, double *da, const double *b, double *db, double *out, double *dout) {
  multiply(n, a, b, out);
  for (int i = 0; i < n; i++) dout[i] = da[i] * b[i] + a[i] * db[i];
}
void *__enzyme_register_gradient_multiply[] = {multiply, multiply_augmented, multiply_reverse};
void *__enzyme_register_derivative_multiply[] = {multiply, multiply_forward};

static const double WEIGHTS[] = {1, 10};

// The sum of x w^steps WEIGHTS, through buffers that are overwritten and freed.
__attribute__((noinline)) static double powers(const double *x, const double *w, int steps) {
  double *state = malloc(2 * sizeof *state), next[2];
  state[0] = x[0], state[1] = x[1];
  for (int step = 0; step < steps; step++) {
    multiply(2, state, w, next);
    state[0] = next[0], state[1] = next[1];
  }
  multiply(2, state, WEIGHTS, next);
  state[0] = state[1] = NAN;
  free(state);
  return next[0] + next[1];
}

// Nothing of this rule can be seen, so nothing says that its arrays hold floats.
void triple(const float *in, float *out), triple_augmented(const float *, float *, float *, float *),
    triple_reverse(const float *, float *, float *, float *);
void *__enzyme_register_gradient_triple[] = {triple, triple_augmented, triple_reverse};
static float tripled(float x) {
  float y;
  triple(&x, &y);
  return y * y;
}

int main(void) {
  EXPECT(__enzyme_autodiff(products, 2.0), 2 * 5 * (4 + 12 + 32));
  EXPECT(__enzyme_fwddiff(products, 2.0, 1.0), 2 * 5 * (4 + 12 + 32));
  EXPECT(__enzyme_autodiff(product, enzyme_const, 2.0, 3, 5.0, enzyme_const, 7.0), 2 * 8 * 7);
  Three wide = __enzyme_fwddiff_three(products, enzyme_width, 3, 2.0, 1.0, 0.0, 10.0);
  EXPECT(wide.dx, 480), EXPECT(wide.dy, 0), EXPECT(wide.dz, 4800);
  wide = __enzyme_autodiff_three(products, enzyme_width, 3, 2.0);
  EXPECT(wide.dx, 480), EXPECT(wide.dz, 480);
  EXPECT(tapes, 0);
  EXPECT(__enzyme_fwddiff(slope_of_through, 2.5, 1.0), 2);
  EXPECT(__enzyme_autodiff(clipped, 2.0), 3);
  EXPECT(__enzyme_fwddiff(clipped, 2.0, 1.0), 21);
  EXPECT(__enzyme_autodiff(straight_through, 2.5), 4.5);
  EXPECT(__enzyme_fwddiff(straight_through, 2.5, 1.0), 4.5);
  EXPECT(__enzyme_autodiff(tripled, 2.0), 36);

  double x[] = {2, 3}, w[] = {5, 7}, dx[2] = {0}, dw[2] = {0}, ones[] = {1, 1};
  __enzyme_autodiff(powers, x, dx, w, dw, 3);
  EXPECT(dx[0], 125), EXPECT(dx[1], 3430), EXPECT(dw[0], 150), EXPECT(dw[1], 4410);
  __enzyme_autodiff(powers, x, dx, enzyme_const, w, 3);
  __enzyme_autodiff(powers, enzyme_const, x, w, dw, 3);
  EXPECT(dx[0], 250), EXPECT(dx[1], 6860), EXPECT(dw[0], 300), EXPECT(dw[1], 8820);
  EXPECT(x[0] + x[1], 5), EXPECT(w[0] + w[1], 12);
  EXPECT(__enzyme_fwddiff(powers, x, ones, enzyme_const, w, 3), 3555);
  EXPECT(__enzyme_fwddiff(powers, x, ones, w, ones, 3), 3555 + 4560);
  return report();
}
