// What `__adjoin_implicit` becomes inside a derivative. src/driver/fields.rs puts in the functions.
//
// Let J be the Jacobian of the residual by u at the solution, taken as a constant. The step
//
//   u -= J^-1 (residual(u, p) - its value)
//
// leaves u as it is, and gives it the right first derivatives. Each further step makes one more order right. So the
// engine differentiates the residual as ordinary code, and only the linear solve has a rule.
#include "../implicit.h"
#include "rule.h"

typedef void Solver(size_t n, double *u, void *p);
typedef void Residual(size_t n, const double *u, void *p, double *r);

// A system is named by an integer, which the analysis does not follow.
typedef uintptr_t Handle;

ROLES(open_system, "...; repeatable peeks")
WITHOUT_SWEEPS(open_system)
Handle RULED(open_system)(Tangent *tangent, Tangent *pattern, ForwardHalf *forward, ReverseHalf *reverse, void *residual, size_t n,
                          const double *u, void *p, const char *place) {
  return (Handle)__adjoin_open_system(&(Field){tangent, pattern, forward, reverse, 1, false, residual, p, n, n}, u, place);
}

typedef enum { CLOSE, KEEP, RELEASE } Change;

ROLES(change_system, "plain plain; repeatable")
WITHOUT_SWEEPS(change_system)
void RULED(change_system)(Handle system, Change change) {
  if (change == CLOSE) __adjoin_close_system((System *)system);
  if (change == KEEP) __adjoin_keep_system(NULL, (System *)system);
  if (change == RELEASE) __adjoin_release_system((System *)system, 0, 0);
}

// Each multiplies a vector by the inverse of J or of its transpose. A step does so to the vector less its value.
typedef enum { STEP, INVERSE, TRANSPOSED_INVERSE } Product;

static void apply(Tape *tape, Handle system, Product product, double *v, size_t bytes) {
  if (product == STEP) memset(v, 0, bytes);
  else __adjoin_solve_system(tape, (System *)system, product == TRANSPOSED_INVERSE, v);
}

#define PARAMETERS Handle system, Product product, double *v, double *dv, size_t bytes

static void keep_for_reverse(Tape *tape, Handle system) {
  // The tape's budget must count the system.
  on_tape(tape, __adjoin_keep_system(tape, (System *)system));
  __adjoin_defer_free(tape, __adjoin_release_system, (void *)system, 0, 0);
}

#define DEFINE(name)                                                                                                   \
  ROLES(name, "plain plain updates:double bytes; repeatable")                                                          \
  void RULED(name)(Handle system, Product product, double *v, size_t bytes) { apply(NULL, system, product, v, bytes); } \
  void TANGENT(name)(Tape *tape, PARAMETERS) {                                                                         \
    apply(tape, system, product, v, bytes);                                                                            \
    if (dv) apply(tape, system, product == STEP ? INVERSE : product, dv, bytes);                                       \
  }                                                                                                                    \
  void AUGMENTED(name)(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {                                      \
    apply(tape, system, product, v, bytes);                                                                            \
    if (dv && !tape->is_advancing) keep_for_reverse(tape, system);                                                     \
  }                                                                                                                    \
  void REVERSE(name)(Tape *tape, void *record, PARAMETERS) {                                                           \
    if (dv) apply(tape, system, product == TRANSPOSED_INVERSE ? INVERSE : TRANSPOSED_INVERSE, dv, bytes);              \
  }

DEFINE(implicit_step)
// What a plain derivative of a step is made of. It has no plain form itself, so a third derivative is refused.
DEFINE(third_derivative_of_implicit)
#define LAST_PRODUCT CALL_RULED(third_derivative_of_implicit)

void MODEL(plain_tangent_implicit_step)(Tape *tape, PARAMETERS) {
  LAST_PRODUCT(system, STEP, v, bytes);
  if (dv) LAST_PRODUCT(system, INVERSE, dv, bytes);
}

void MODEL(plain_augmented_implicit_step)(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  LAST_PRODUCT(system, STEP, v, bytes);
  if (dv) CALL_RULED(change_system)(system, KEEP);
}

void MODEL(plain_adjoint_implicit_step)(Tape *tape, void *record, PARAMETERS) {
  if (dv) LAST_PRODUCT(system, TRANSPOSED_INVERSE, dv, bytes), CALL_RULED(change_system)(system, RELEASE);
}

// Becomes an inactive function. The solver works on a copy, so that its iterations write over no derivative.
void MODEL(implicit_solver)(Solver *solve, size_t n, const double *u, double *copy, void *p) {
  for (size_t i = 0; i < n; i++) copy[i] = u[i];
  solve(n, copy, p);
}

SPECIALISED void step(Handle system, Residual *residual, size_t n, double *u, void *p, double *r) {
  memset(r, 0, n * sizeof *r);
  residual(n, u, p, r);
  CALL_RULED(implicit_step)(system, STEP, r, n * sizeof *r);
  for (size_t i = 0; i < n; i++) u[i] -= r[i];
}

void MODEL(implicit)(Solver *solve, Residual *residual, size_t n, double *u, void *p, __typeof__(MODEL(implicit_solver)) *solver,
                     bool is_plain, const char *place, Tangent *tangent, Tangent *pattern, ForwardHalf *forward,
                     ReverseHalf *reverse) {
  double *solution = allocate_or_stop(n * sizeof *u), *r = allocate_or_stop(n * sizeof *u);
  solver(solve, n, u, solution, p);
  for (size_t i = 0; i < n; i++) u[i] = solution[i];
  Handle system = CALL_RULED(open_system)(tangent, pattern, forward, reverse, residual, n, u, p, place);
  step(system, residual, n, u, p, r);
  if (is_plain) step(system, residual, n, u, p, r);
  CALL_RULED(change_system)(system, CLOSE);
  free(solution), free(r);
}
