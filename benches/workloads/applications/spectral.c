// A dispersive, viscous wave on a ring by a pseudo-spectral method, as a function of its initial shape.
// The transforms are a library's: a recursive mixed-radix FFT that follows a plan. A plan is one allocation of
// integers, factors, twiddles and a work buffer, made once outside the loss and kept in a global.
#include "../workload.h"

typedef struct { double re, im; } Complex;

static Complex add(Complex a, Complex b) { return (Complex){a.re + b.re, a.im + b.im}; }
static Complex subtract(Complex a, Complex b) { return (Complex){a.re - b.re, a.im - b.im}; }
static Complex times(Complex a, Complex b) { return (Complex){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
static Complex turned(Complex a, double by) { return (Complex){-by * a.im, by * a.re}; }  // a * i * by

enum { LARGEST_RADIX = 7 };

typedef struct {
  int size, sign, levels;
  int radix[24];
  Complex *work;  // after the twiddles
  Complex twiddle[];
} Plan;

// The size has no prime factor above LARGEST_RADIX.
Plan *make_plan(int size, int sign) {
  static const int radices[] = {4, 2, 3, 5, LARGEST_RADIX};
  Plan *plan = malloc(sizeof *plan + 2 * size * sizeof(Complex));
  plan->size = size, plan->sign = sign, plan->levels = 0, plan->work = plan->twiddle + size;
  for (int r = 0, left = size; r < 5; r++)
    for (; left % radices[r] == 0; left /= radices[r]) plan->radix[plan->levels++] = radices[r];
  for (int k = 0; k < size; k++)
    plan->twiddle[k] = (Complex){cos(2 * M_PI * k / size), sign * sin(2 * M_PI * k / size)};
  return plan;
}

static void join_two(const Plan *plan, Complex *z, int part, int stride) {
  for (int k = 0; k < part; k++) {
    Complex a = z[k], b = times(z[part + k], plan->twiddle[k * stride]);
    z[k] = add(a, b), z[part + k] = subtract(a, b);
  }
}

static void join_four(const Plan *plan, Complex *z, int part, int stride) {
  for (int k = 0; k < part; k++) {
    Complex a = z[k], b = times(z[part + k], plan->twiddle[k * stride]);
    Complex c = times(z[2 * part + k], plan->twiddle[2 * k * stride]);
    Complex d = times(z[3 * part + k], plan->twiddle[3 * k * stride]);
    Complex even_sum = add(a, c), even_gap = subtract(a, c);
    Complex odd_sum = add(b, d), odd_gap = turned(subtract(b, d), plan->sign);
    z[k] = add(even_sum, odd_sum), z[2 * part + k] = subtract(even_sum, odd_sum);
    z[part + k] = add(even_gap, odd_gap), z[3 * part + k] = subtract(even_gap, odd_gap);
  }
}

static void join_any(const Plan *plan, Complex *z, int part, int stride, int radix) {
  Complex term[LARGEST_RADIX];
  for (int k = 0; k < part; k++) {
    for (int j = 0; j < radix; j++) term[j] = times(z[j * part + k], plan->twiddle[j * k * stride]);
    for (int out = 0; out < radix; out++) {
      Complex sum = term[0];
      for (int j = 1, power = out; j < radix; j++, power += out - (power + out >= radix ? radix : 0))
        sum = add(sum, times(term[j], plan->twiddle[power * part * stride]));
      z[out * part + k] = sum;
    }
  }
}

static void transform_level(const Plan *plan, int level, int count, const Complex *in, int stride, Complex *out) {
  int radix = plan->radix[level], part = count / radix;
  for (int j = 0; j < radix; j++) {
    if (part == 1) out[j] = in[j * stride];
    else transform_level(plan, level + 1, part, in + j * stride, stride * radix, out + j * part);
  }
  switch (radix) {
    case 2: join_two(plan, out, part, stride); break;
    case 4: join_four(plan, out, part, stride); break;
    default: join_any(plan, out, part, stride, radix);
  }
}

__attribute__((noinline)) void transform(const Plan *plan, const Complex *in, Complex *out) {
  if (in == out) in = memcpy(plan->work, in, plan->size * sizeof *in);
  transform_level(plan, 0, plan->size, in, 1, out);
}

static int points = 480, steps;
static Plan *forward, *backward;
static const double time_step = 2e-3, viscosity = 0.01, dispersion = 1e-3;

static int wave_number(int k, int n) { return 2 * k <= n ? k : k - n; }

// The modes of -u u_x, without the top third, which would alias.
static void steepening(int n, const Complex *modes, Complex *rate) {
  transform(backward, modes, rate);
  for (int i = 0; i < n; i++) rate[i] = (Complex){0.5 * rate[i].re * rate[i].re, 0};
  transform(forward, rate, rate);
  for (int k = 0; k < n; k++) {
    int wave = wave_number(k, n);
    rate[k] = turned(rate[k], 3 * abs(wave) < n ? -(double)wave / n : 0);
  }
}

// The midpoint rule, with the linear terms solved exactly over each half step.
static void advance(int n, Complex *modes, const Complex *half_step, Complex *trial, Complex *rate) {
  steepening(n, modes, rate);
  for (int k = 0; k < n; k++)
    trial[k] = times(half_step[k], add(modes[k], times(rate[k], (Complex){time_step / 2, 0})));
  steepening(n, trial, rate);
  for (int k = 0; k < n; k++)
    modes[k] = times(half_step[k], add(times(half_step[k], modes[k]), times(rate[k], (Complex){time_step, 0})));
}

static void misfit(int n, int count, const double *shape, double *loss) {
  Complex *modes = malloc(n * sizeof *modes), *trial = malloc(n * sizeof *trial), *rate = malloc(n * sizeof *rate);
  Complex *field = malloc(n * sizeof *field), *half_step = malloc(n * sizeof *half_step);
  for (int k = 0; k < n; k++) {
    double wave = wave_number(k, n), decay = exp(-viscosity * wave * wave * time_step / 2);
    double phase = dispersion * wave * wave * wave * time_step / 2;
    half_step[k] = (Complex){decay * cos(phase), decay * sin(phase)};
  }
  for (int i = 0; i < n; i++) field[i] = (Complex){(shape[i] + 0.5 * sin(2 * M_PI * i / n)) / n, 0};
  transform(forward, field, modes);
  for (int s = 0; s < count; s++) advance(n, modes, half_step, trial, rate);
  transform(backward, modes, field);
  double total = 0;
  for (int i = 0; i < n; i++) {
    double gap = field[i].re - 0.3 * cos(2 * M_PI * i / n);
    total += gap * gap;
  }
  *loss = total;
  free(modes), free(trial), free(rate), free(field), free(half_step);
}

static void loss(const double *x, double *y) { misfit(points, steps, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)misfit, points, steps, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  steps = 300 * scale(argc, argv);
  if (argc > 2) points = atoi(argv[2]);
  forward = make_plan(points, -1), backward = make_plan(points, 1);
  return run((Workload){"spectral", points, random_array(points, -0.2, 0.2), loss, gradient});
}
