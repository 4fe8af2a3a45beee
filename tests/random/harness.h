// Checks programs of the form `double f(double *a, double *b, const double *c, double s, int n, Workspace *w)`.
//
// The quantity to differentiate is the result plus a weighted sum of what `a` and `b` hold at the end, with
// respect to `s` and what they hold at the start. The weights are the shadows that reverse mode starts with.
//
// With -DPRIMAL_ONLY no plugin is needed, and only the finite differences run.

int printf(const char *, ...), fflush(void *), fork(void), wait(int *);
unsigned alarm(unsigned);
void srand(unsigned), exit(int), _exit(int);

#define HARNESS __attribute__((noinline, optnone)) static

enum { S = 2 * LENGTH, INPUTS, PRESETS = 5, RUN_SECONDS = 20 };
// How the process of one program ends. Only a smooth one is compared with finite differences.
enum { SMOOTH = 0, ROUGH = 10, WRONG = 11 };
typedef enum { DOUBLE, SINGLE } Precision;
typedef enum { DISTINCT, ALIASED } Buffers;
typedef enum { TUNED, STORE_EVERYTHING, SPLIT, TANGENT } Mode;

typedef struct {
  double value, derivative;
} Result;
Result __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);
typedef struct {
  void *tape;
  double value;
} ForwardHalf;
ForwardHalf __enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...);
extern int enzyme_nofree, enzyme_const, enzyme_dup, enzyme_out, enzyme_primal_return, adjoin_store_everything;

// What the function can reach but for `a` and `b`. The request calls all of it constant.
typedef struct {
  double global[ROOM], scratch[ROOM], own[PRESETS][LENGTH], wind;
  Workspace workspace;
  const double *c;
} Surroundings;
enum { SURROUNDING_NUMBERS = __builtin_offsetof(Surroundings, workspace.field0) / sizeof(double) };

// Keeps the optimiser from knowing where the pointers that are set at start-up lead.
static volatile int zero;

typedef double Primal(double *a, double *b, const double *c, double s, int n, Workspace *w);
typedef Result Derivative(Mode, double *a, double *da, double *b, double *db, const double *c, double s, double ds,
                          int n, Workspace *w);

typedef struct {
  unsigned long long seed;
  Primal *primal;
  Derivative *derivative;
  // Sets the program's globals and aims its pointers before a call, or reads its globals after one.
  void (*exchange)(Surroundings *, int is_after);
  Precision precision;
  Buffers buffers;
  // `a`, then `b`, then `s`.
  double point[INPUTS], weights[INPUTS], direction[INPUTS];
  Surroundings surroundings;
  int n;
} Program;

// What a call leaves behind.
typedef struct {
  Result result;
  double memory[INPUTS], shadow[INPUTS];
  Surroundings surroundings;
} Run;

static int failures;

// Runs the primal function if `shadow` is null.
HARNESS Run run(const Program *p, double step, Mode mode, const double *shadow) {
  Run r = {.surroundings = p->surroundings};
  Workspace *w = &r.surroundings.workspace;
  for (int i = 0; i < INPUTS; i++) r.memory[i] = p->point[i] + step * p->direction[i];
  srand(1), far_reset();
  p->exchange(&r.surroundings, 0);
  int b = p->buffers == ALIASED ? 0 : LENGTH;
  if (shadow) {
    memcpy(r.shadow, shadow, sizeof r.shadow);
    r.result = p->derivative(mode, r.memory, r.shadow, r.memory + b, r.shadow + b, r.surroundings.c, r.memory[S],
                             shadow[S], p->n, w);
  } else {
    r.result.value = p->primal(r.memory, r.memory + b, r.surroundings.c, r.memory[S], p->n, w);
  }
  p->exchange(&r.surroundings, 1);
  return r;
}

HARNESS double dot(const double *x, const double *y, int count) {
  double sum = 0;
  for (int i = 0; i < count; i++) sum += x[i] * y[i];
  return sum;
}

HARNESS double objective(const Program *p, double step) {
  Run r = run(p, step, TUNED, 0);
  return r.result.value + dot(p->weights, r.memory, S);
}

HARNESS void expect(const Program *p, const char *mode, const char *what, const double *got, const double *expected,
                    int count, double tolerance) {
  for (int i = 0; i < count; i++) {
    if (fabs(got[i] - expected[i]) <= tolerance) continue;
    printf("wrong: p%llu, %s: %s [%d] is %.15g, not %.15g\n", p->seed, mode, what, i, got[i], expected[i]);
    failures++;
    return;
  }
}

// The slope along the direction, if two step sizes agree on it and on the curvature. The second test finds a
// kink so near that both slopes are the same average of its sides.
HARNESS int finite_difference(const Program *p, double tolerance, double *slope) {
  double h = p->precision == SINGLE ? 1e-3 : 1e-6, centre = objective(p, 0);
  double near[2] = {objective(p, h), objective(p, -h)}, far[2] = {objective(p, 2.7 * h), objective(p, -2.7 * h)};
  double far_slope = (far[0] - far[1]) / (5.4 * h);
  double bend = (near[0] + near[1] - 2 * centre) / h, far_bend = (far[0] + far[1] - 2 * centre) / (2.7 * 2.7 * h);
  *slope = (near[0] - near[1]) / (2 * h);
  double limit = tolerance / 20 * (1 + fabs(*slope));
  return fabs(*slope - far_slope) < limit && fabs(bend - far_bend) < limit;
}

// Returns whether finite differences had a say.
HARNESS int compare(const Program *p) {
  double tolerance = p->precision == SINGLE ? 2e-4 : 1e-9, slope_tolerance = p->precision == SINGLE ? 1e-2 : 1e-5;
  double value = objective(p, 0), slope;
  if (!(fabs(value) < 1e15)) printf("bad case: p%llu gives %g\n", p->seed, value), failures++;
  int is_smooth = finite_difference(p, slope_tolerance, &slope);
  if (!p->derivative) return is_smooth;

  Run primal = run(p, 0, TUNED, 0);
  Run runs[] = {run(p, 0, TUNED, p->weights), run(p, 0, STORE_EVERYTHING, p->weights),
                run(p, 0, SPLIT, p->weights), run(p, 0, TANGENT, p->direction)};
  // In a chaotic program, rounding alone makes two builds disagree.
  double tiny = p->precision == SINGLE ? 1e-7 : 1e-12;
  double sensitivity = fabs(objective(p, tiny) - value) / tiny;
  if (sensitivity > (p->precision == SINGLE ? 1e3 : 1e5)) return 0;

  const char *names[] = {"tuned", "store-everything", "split", "forward"};
  double size = 1 + sensitivity, *gradient = runs[STORE_EVERYTHING].shadow;
  for (Mode mode = TUNED; mode <= TANGENT; mode++) {
    Run *r = &runs[mode];
    double limit = tolerance * (size + fabs(value));
    expect(p, names[mode], "the result", &r->result.value, &primal.result.value, 1, limit);
    expect(p, names[mode], "final memory", r->memory, primal.memory, INPUTS, limit);
    expect(p, names[mode], "the surroundings", (double *)&r->surroundings, (double *)&primal.surroundings,
           SURROUNDING_NUMBERS, limit);
    r->shadow[S] = r->result.derivative;
  }
  for (int i = 0; i < INPUTS; i++) size += fmin(fabs(gradient[i]), 1e6);
  double reverse = dot(gradient, p->direction, INPUTS);
  double forward = runs[TANGENT].result.derivative + dot(p->weights, runs[TANGENT].shadow, S);
  expect(p, "tuned against store-everything", "the gradient", runs[TUNED].shadow, gradient, INPUTS, tolerance * size);
  expect(p, "split against store-everything", "the gradient", runs[SPLIT].shadow, gradient, INPUTS, tolerance * size);
  expect(p, "store-everything against forward", "the slope", &reverse, &forward, 1, tolerance * size);
  if (is_smooth)
    expect(p, "forward against differences", "the slope", &forward, &slope, 1, slope_tolerance * (1 + fabs(slope)));
  return is_smooth;
}

// Numbers of either sign, between 0.2 and 1.2 in size.
HARNESS void fill(double *numbers, int count, unsigned long long *state) {
  for (int i = 0; i < count; i++) {
    *state = *state * 6364136223846793005ull + 1442695040888963407ull;
    numbers[i] = (*state >> 63 ? -1 : 1) * (0.2 + (*state >> 11 & 0xfffffffffffff) * 0x1p-52);
  }
}

HARNESS int check(Program p) {
  unsigned long long state = p.seed;
  fill(p.point, INPUTS, &state);
  fill(p.weights, S, &state);
  fill(p.direction, INPUTS, &state);
  fill((double *)&p.surroundings, SURROUNDING_NUMBERS, &state);
  p.n = 3 + (state >> 62);
  int is_smooth = compare(&p);
  return failures ? WRONG : is_smooth ? SMOOTH : ROUGH;
}

// Each program has a process of its own, so that one that crashes or hangs takes no other with it.
HARNESS int check_all(const Program *const *programs) {
  int failed = 0;
  for (int status; *programs; programs++) {
    fflush(0);
    if (!fork()) {
      alarm(RUN_SECONDS);
      status = check(**programs);
      fflush(0);
      // A sanitiser looks for leaks in `exit`, which is slow, and only a derivative's matter.
      (*programs)->derivative ? exit(status) : _exit(status);
    }
    if (wait(&status) < 0) return 1;
    printf("p%llu ended with status %d and signal %d\n", (*programs)->seed, status >> 8, status & 127);
    failed |= status != SMOOTH << 8 && status != ROUGH << 8;
  }
  if (!failed) printf("right\n");
  return failed;
}

typedef struct {
  double a[LENGTH], b[LENGTH];
} Copies;

// Gives the two arrays new contents, and returns their old ones.
HARNESS Copies replace(double *a, double *b, Copies contents) {
  Copies old;
  memcpy(old.a, a, sizeof old.a), memcpy(old.b, b, sizeof old.b);
  memcpy(a, contents.a, sizeof old.a), memcpy(b, contents.b, sizeof old.b);
  return old;
}

#define FIRST_ARGUMENTS enzyme_dup, a, da, enzyme_dup, b, db, enzyme_const, c
#define LAST_ARGUMENTS enzyme_const, n, enzyme_const, w
#define REVERSE_ARGUMENTS FIRST_ARGUMENTS, enzyme_out, s, LAST_ARGUMENTS
#ifdef PRIMAL_ONLY
#define DERIVATIVE(name) static Derivative *const name##_derivative = 0;
#else
// A split derivative finds its arguments changed between the halves, and is reversed twice.
#define DERIVATIVE(name)                                                                                    \
  static Result name##_derivative(Mode mode, double *a, double *da, double *b, double *db, const double *c, \
                                  double s, double ds, int n, Workspace *w) {                               \
    if (mode == TANGENT)                                                                                    \
      return __enzyme_fwddiff(name##_f0, enzyme_primal_return, FIRST_ARGUMENTS, enzyme_dup, s, ds, LAST_ARGUMENTS); \
    if (mode == TUNED) return __enzyme_autodiff(name##_f0, enzyme_primal_return, REVERSE_ARGUMENTS);        \
    if (mode == STORE_EVERYTHING)                                                                           \
      return __enzyme_autodiff(name##_f0, adjoin_store_everything, enzyme_primal_return, REVERSE_ARGUMENTS); \
    ForwardHalf half = __enzyme_augmentfwd(name##_f0, REVERSE_ARGUMENTS);                                   \
    Copies memory = replace(a, b, (Copies){0}), seeds = replace(da, db, (Copies){0});                       \
    __enzyme_reverse(name##_f0, enzyme_nofree, REVERSE_ARGUMENTS, 2.0, half.tape);                          \
    replace(da, db, seeds);                                                                                 \
    double adjoint = __enzyme_reverse(name##_f0, REVERSE_ARGUMENTS, 1.0, half.tape);                        \
    replace(a, b, memory);                                                                                  \
    return (Result){half.value, adjoint};                                                                   \
  }
#endif

#define PROGRAM(name, seed, precision, buffers) \
  DERIVATIVE(name)                              \
  static const Program name = {seed, name##_f0, name##_derivative, name##_exchange, precision, buffers};
