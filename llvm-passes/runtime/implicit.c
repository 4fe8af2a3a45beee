// Holds the Jacobian of a residual in whichever form suits its size, and solves with it.
#include "implicit.h"

#include <math.h>
#include <stdio.h>

#include "solvers.h"

// In unknowns: always dense, dense unless it is sparse, and dense if all else has failed. The first is also in
// src/model/limits.rs.
enum { SMALL = 32, MODERATE = 400, LARGEST_DENSE = 4096 };
// For each unknown, in a matrix that counts as sparse.
enum { MOST_ENTRIES = 128 };

void __adjoin_free_tape(void *handle);

struct System {
  Field field;
  const double *u;
  const char *place;
  atomic_size_t users;
  bool is_open, is_transposed, has_factors;
  enum { UNKNOWN, DENSE, SPARSE, PRODUCTS } form;
  DenseFactors dense;
  // A sparse matrix, transposed, and a solver for each way round.
  Pattern columns;
  double *value;
  SparseSolver *solvers[2];
  // For products: a tape of the residual, and room for its arguments.
  void *tape;
  double *du, *r, *dr;
};

// What one derivative remembers of a residual from one solve to the next.
typedef struct {
  Attachment head;
  adjoin_sparse jacobian;
  size_t too_dense_at;
} Memory;

static void forget(Attachment *memory) { adjoin_sparse_free(&((Memory *)memory)->jacobian); }

static _Noreturn void fail(const System *system, const char *cause) {
  char message[1600];
  snprintf(message, sizeof message, "an implicit solve of %zu unknowns has no derivative: %s\n  in %s", (NativeSize)system->field.n, cause,
           system->place);
  __adjoin_stop(message);
}

static _Noreturn void fail_as_singular(const System *system) {
  fail(system, "the Jacobian of its residual is singular, or nearly so, or is not finite at this solution");
}

NOINLINE System *__adjoin_open_system(const Field *residual, const double *u, const char *place) {
  System *system = ZEROS(System, 0);
  *system = (System){*residual, u, place, 1, .is_open = true};
  return system;
}

NOINLINE void __adjoin_release_system(void *pointer, size_t first, size_t second) {
  System *system = pointer;
  if (--system->users) return;
  __adjoin_drop_solver(system->solvers[0]), __adjoin_drop_solver(system->solvers[1]), drop_pattern(system->columns);
  __adjoin_free_tape(system->tape);
  free(system->dense.entry), free(system->value), free(system->du), free(system);
}

NOINLINE void __adjoin_close_system(System *system) { system->is_open = false, __adjoin_release_system(system, 0, 0); }

static void make_room(System *system) {
  size_t n = system->field.n;
  if (!system->du) system->du = ZEROS(double, 3 * n), system->r = system->du + n, system->dr = system->r + n;
}

static void record(System *system) {
  const Field *field = &system->field;
  if (system->tape) return;
  memset(system->r, 0, field->n * sizeof(double));
  field->forward_half(system->u, system->du, system->r, system->dr, field->p, field->n, field->f, &system->tape);
}

static void multiply(void *context, const double *x, double *y) {
  System *system = context;
  size_t bytes = system->field.n * sizeof *x;
  if (system->is_transposed) {
    record(system), memcpy(system->dr, x, bytes), memset(system->du, 0, bytes);
    system->field.reverse_half(system->tape, system->du, system->dr, true);
  } else {
    memcpy(system->du, x, bytes);
    __adjoin_run_tangents(&system->field, system->u, system->du, system->r, system->dr);
  }
  memcpy(y, system->is_transposed ? system->du : system->dr, bytes);
}

static void assemble_densely(System *system) {
  size_t n = system->field.n;
  double *entry = ZEROS(double, n * (n + 4)), *axis = entry + n * (n + 2), *line = axis + n;
  system->dense = (DenseFactors){n, entry, entry + n * n, (size_t *)(entry + n * (n + 1))};
  system->is_transposed = !system->is_open, system->form = DENSE;
  make_room(system);
  for (size_t i = 0; i < n; i++) {
    axis[i] = 1, multiply(system, axis, line), axis[i] = 0;
    for (size_t j = 0; j < n; j++) entry[system->is_transposed ? i * n + j : j * n + i] = line[j];
  }
}

static bool assemble_sparsely(Tape *tape, System *system) {
  const Field *field = &system->field;
  size_t n = field->n;
  Memory own = {0}, *memory = tape ? (Memory *)__adjoin_attached(tape, field->tangent, sizeof own, forget) : &own;
  // To probe for a pattern takes as long as a dense matrix does.
  bool may_probe = n <= LARGEST_DENSE || !field->reverse_half;
  if (memory->too_dense_at == n || !(field->pattern || may_probe)) return false;
  if (__adjoin_fill_sparse(field, system->u, &memory->jacobian, MOST_ENTRIES * n)) {
    Pattern rows = {n, memory->jacobian.row_start, memory->jacobian.column};
    size_t *origins = ZEROS(size_t, entries_of(rows));
    system->columns = __adjoin_transposed(rows, n, origins), system->value = ZEROS(double, entries_of(rows));
    for (size_t k = 0; k < entries_of(rows); k++) system->value[k] = memory->jacobian.value[origins[k]];
    free(origins), system->form = SPARSE;
  } else {
    memory->too_dense_at = n;
  }
  forget(&own.head);
  return system->form == SPARSE;
}

static void assemble(Tape *tape, System *system) {
  size_t n = system->field.n;
  if (system->form != UNKNOWN || (n > SMALL && assemble_sparsely(tape, system))) return;
  if (n > MODERATE && system->field.reverse_half) return make_room(system), (void)(system->form = PRODUCTS);
  if (n > LARGEST_DENSE) fail(system, "the Jacobian of its residual is dense, and reverse mode cannot be split for that residual");
  assemble_densely(system);
}

NOINLINE size_t __adjoin_keep_system(Tape *tape, System *system) {
  size_t n = system->field.n;
  system->users++;
  assemble(tape, system);
  if (system->form == PRODUCTS) record(system);
  size_t words = system->form == DENSE ? n * (n + 7) : system->form == SPARSE ? n + 2 * entries_of(system->columns) : 8 * n;
  return sizeof *system + words * sizeof(double);
}

NOINLINE void __adjoin_solve_system(Tape *tape, System *system, bool is_transposed, double *b) {
  size_t n = system->field.n;
  bool is_zero = true, is_finite = true;
  for (size_t i = 0; i < n; i++) is_zero &= b[i] == 0, is_finite &= fabs(b[i]) < INFINITY;
  for (size_t i = 0; !is_finite && i < n; i++) b[i] = NAN;
  if (is_zero || !is_finite) return;
  assemble(tape, system);
  if (system->form == SPARSE) {
    SparseSolver **solver = &system->solvers[is_transposed];
    if (!*solver) *solver = (is_transposed ? __adjoin_solver_for : __adjoin_solver_for_transpose)(system->columns, system->value);
    if (!__adjoin_solve_sparsely(*solver, b)) fail_as_singular(system);
    // Those of a whole time loop would be held until its end.
    if (!system->is_open) __adjoin_drop_solver(*solver), *solver = NULL;
    return;
  }
  if (system->form == PRODUCTS) {
    system->is_transposed = is_transposed;
    if ((is_transposed || system->is_open) && __adjoin_solve_by_gmres(&(Operator){n, system, multiply}, b)) return;
    if (n > LARGEST_DENSE) fail(system, "the Jacobian of its residual is dense, and GMRES does not converge with it");
    assemble_densely(system);
  }
  if (!system->has_factors && !__adjoin_factor_densely(&system->dense)) fail_as_singular(system);
  system->has_factors = true;
  __adjoin_solve_densely(&system->dense, is_transposed, b);
}

// Outside a derivative.
NOINLINE void __adjoin_implicit(void (*solve)(size_t, double *, void *), void *residual, size_t n, double *u, void *p) {
  solve(n, u, p);
}
