// Rules for LU and Cholesky factors, and for solves with them. Each ruled function returns LAPACK's status.

// Factors, or a solution, as a call left them.
typedef struct {
  Matrix factors, solution;
  const int *pivots;
  int status;
} Outcome;

static inline int lesser(int a, int b) { return a < b ? a : b; }
static inline Triangle lower(Matrix a) { return (Triangle){a, true, false}; }
static inline Triangle unit_lower(Matrix a) { return (Triangle){a, true, true}; }
static inline Triangle upper(Matrix a) { return (Triangle){a, false, false}; }

// A new matrix with the triangle's stored entries, and zeros.
static Matrix spread_out(Triangle t) {
  Matrix full = temporary_like(t.of);
  EACH_ENTRY(full, i, j) *entry(full, i, j) = stores(t, i, j) ? *entry(t.of, i, j) : 0;
  return full;
}

// Frees `full`.
static void take_triangle(Matrix full, Triangle t) {
  EACH_ENTRY(full, i, j) if (stores(t, i, j)) *entry(t.of, i, j) = *entry(full, i, j);
  free(full.at);
}

SPECIALISED void swap_row(Matrix a, int row, int other) {
  for (int j = 0; j < a.columns; j++) {
    REAL *first = entry(a, row, j), *second = entry(a, other, j), held = *first;
    *first = *second, *second = held;
  }
}

SPECIALISED void swap_rows(Matrix a, const int *pivots, int count, bool undoes) {
  for (int step = 0; step < count; step++) {
    int row = undoes ? count - 1 - step : step;
    swap_row(a, row, integer_at(pivots, row) - 1);
  }
}

static const int *kept_pivots(Tape *tape, const int *pivots, size_t bytes) { return memcpy(on_tape(tape, bytes), pivots, bytes); }

static bool is_zero(Matrix a, bool only_lower) {
  EACH_ENTRY(a, i, j) if ((i >= j || !only_lower) && *entry(a, i, j) != 0) return false;
  return true;
}

// Whether a factorisation has derivatives to work out. One that broke down has none, and gives NaN if it is asked.
static bool is_worth_deriving(Matrix derivative, bool only_lower, int status) {
  if (!derivative.at || status < 0 || is_zero(derivative, only_lower)) return false;
  if (status) EACH_ENTRY(derivative, i, j) if (i >= j || !only_lower) *entry(derivative, i, j) = __builtin_nan("");
  return !status;
}

// getrf: p a = l u. With f = inverse(l) p da inverse(u), dl = l below(f) and du = above(f) u. If a is not square,
// these hold for its leading block, and the rest of l or u follows from that.

#define A matrix(a, m, n, lda, by_rows)
#define PARAMETERS int m, int n, REAL *a, REAL *da, size_t a_bytes, int lda, int by_rows, int *pivots, size_t pivot_bytes
ROLES(LAPACK(getrf), "plain plain" UPDATES "plain plain writes:int bytes; repeatable")

typedef struct {
  Matrix square, right, below, top, left;
} Blocks;

static Blocks blocks_of(Matrix a) {
  int k = lesser(a.rows, a.columns);
  return (Blocks){block(a, 0, 0, k, k), block(a, 0, k, k, a.columns - k), block(a, k, 0, a.rows - k, k),
                  block(a, 0, 0, k, a.columns), block(a, 0, 0, a.rows, k)};
}

int RULED(LAPACK(getrf))(int m, int n, REAL *a, size_t a_bytes, int lda, int by_rows, int *pivots, size_t pivot_bytes) {
  return WITH_STATUS(OWN_LAPACK(getrf), ORDER(by_rows) I(m), I(n), a, I(lda), pivots);
}

int TANGENT(LAPACK(getrf))(Tape *tape, PARAMETERS) {
  int status = CALL_RULED(LAPACK(getrf))(m, n, a, a_bytes, lda, by_rows, pivots, pivot_bytes);
  if (!is_worth_deriving(shadow_of(A, da), false, status)) return status;
  Blocks lu = blocks_of(A), d = blocks_of(shadow_of(A, da));
  swap_rows(shadow_of(A, da), pivots, lesser(m, n), false);
  divide_left(unit_lower(lu.square), d.top);
  divide_right(d.left, upper(lu.square));
  Matrix dl = spread_out(unit_lower(d.square)), du = spread_out(upper(d.square));
  multiply(-1, dl, lu.right, 1, d.right);
  multiply(-1, lu.below, du, 1, d.below);
  times_left(unit_lower(lu.square), dl);
  times_right(du, upper(lu.square));
  take_triangle(dl, unit_lower(d.square));
  take_triangle(du, upper(d.square));
  return status;
}

int AUGMENTED(LAPACK(getrf))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  Outcome *kept = *record = on_tape(tape, sizeof *kept);
  kept->status = CALL_RULED(LAPACK(getrf))(m, n, a, a_bytes, lda, by_rows, pivots, pivot_bytes);
  if (da && !kept->status) kept->factors = kept_matrix(tape, false, A), kept->pivots = kept_pivots(tape, pivots, pivot_bytes);
  return kept->status;
}

void REVERSE(LAPACK(getrf))(Tape *tape, Outcome *kept, PARAMETERS) {
  if (!is_worth_deriving(shadow_of(A, da), false, kept->status)) return;
  Blocks lu = blocks_of(kept->factors), d = blocks_of(shadow_of(A, da));
  Matrix dl = spread_out(unit_lower(d.square)), du = spread_out(upper(d.square));
  times_left(flipped(unit_lower(lu.square)), dl);
  times_right(du, flipped(upper(lu.square)));
  multiply(-1, d.right, transposed(lu.right), 1, dl);
  multiply(-1, transposed(lu.below), d.below, 1, du);
  take_triangle(dl, unit_lower(d.square));
  take_triangle(du, upper(d.square));
  divide_right(d.left, flipped(upper(lu.square)));
  divide_left(flipped(unit_lower(lu.square)), d.top);
  swap_rows(shadow_of(A, da), kept->pivots, lesser(m, n), true);
}
#undef PARAMETERS
#undef A

// potrf: a = l l', of which one triangle is stored. The upper one is the lower one of the transpose.
// With f = inverse(l) da inverse(l'), dl = l g, where g is the lower triangle of f with half its diagonal.

#define A matrix(a, n, n, lda, by_rows != is_letter(uplo, 'U'))
#define PARAMETERS int uplo, int n, REAL *a, REAL *da, size_t a_bytes, int lda, int by_rows
ROLES(LAPACK(potrf), "plain plain" UPDATES "plain plain; repeatable")

static void halve_lower(Matrix a) { EACH_ENTRY(a, i, j) *entry(a, i, j) = i < j ? 0 : *entry(a, i, j) / (i == j ? 2 : 1); }

int RULED(LAPACK(potrf))(int uplo, int n, REAL *a, size_t a_bytes, int lda, int by_rows) {
  return WITH_FLAG_AND_STATUS(OWN_LAPACK(potrf), ORDER(by_rows) PASS(char, uplo), I(n), a, I(lda));
}

int TANGENT(LAPACK(potrf))(Tape *tape, PARAMETERS) {
  int status = CALL_RULED(LAPACK(potrf))(uplo, n, a, a_bytes, lda, by_rows);
  if (!is_worth_deriving(shadow_of(A, da), true, status)) return status;
  Matrix f = spread_out(lower(shadow_of(A, da)));
  EACH_ENTRY(f, i, j) if (i < j) *entry(f, i, j) = *entry(f, j, i);
  divide_left(lower(A), f);
  divide_right(f, flipped(lower(A)));
  halve_lower(f);
  times_left(lower(A), f);
  take_triangle(f, lower(shadow_of(A, da)));
  return status;
}

int AUGMENTED(LAPACK(potrf))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  Outcome *kept = *record = on_tape(tape, sizeof *kept);
  kept->status = CALL_RULED(LAPACK(potrf))(uplo, n, a, a_bytes, lda, by_rows);
  if (da && !kept->status) kept->factors = kept_matrix(tape, false, A);
  return kept->status;
}

void REVERSE(LAPACK(potrf))(Tape *tape, Outcome *kept, PARAMETERS) {
  if (!is_worth_deriving(shadow_of(A, da), true, kept->status)) return;
  Triangle l = lower(kept->factors);
  Matrix f = spread_out(lower(shadow_of(A, da)));
  times_left(flipped(l), f);
  halve_lower(f);
  divide_left(flipped(l), f);
  divide_right(f, l);
  EACH_ENTRY(f, i, j) if (i > j) *entry(f, i, j) += *entry(f, j, i);
  take_triangle(f, lower(shadow_of(A, da)));
}
#undef PARAMETERS
#undef A

// getrs and potrs: b becomes the solution x, by two triangular solves. `flag` is the first's transpose or the
// second's triangle, and only the first has pivots.

#define A matrix(a, n, n, lda, by_rows)
#define B matrix(b, n, count, ldb, by_rows)
#define PARAMETERS                                                                                                     \
  int flag, int n, int count, const REAL *a, REAL *da, size_t a_bytes, int lda, const int *pivots, size_t pivot_bytes, \
      REAL *b, REAL *db, size_t b_bytes, int ldb, int by_rows
#define OWN_ARGUMENTS flag, n, count, a, a_bytes, lda, pivots, pivot_bytes, b, b_bytes, ldb, by_rows
ROLES(LAPACK(solve), "plain plain plain" REREADS "plain reads:int bytes" UPDATES "plain plain; repeatable")

typedef struct {
  Triangle first, second;
} Stages;

SPECIALISED Stages stages_of(Matrix a, bool is_lu, int flag) {
  if (is_lu && is_letter(flag, 'N')) return (Stages){unit_lower(a), upper(a)};
  if (is_lu) return (Stages){flipped(upper(a)), flipped(unit_lower(a))};
  Triangle l = lower(is_letter(flag, 'U') ? transposed(a) : a);
  return (Stages){l, flipped(l)};
}

// The solution and the result of the first stage, before any rows are swapped back. Both are new.
static void unsolve(Stages stages, Matrix solution, const int *later_pivots, Matrix *x, Matrix *between) {
  *x = temporary_copy(solution);
  if (later_pivots) swap_rows(*x, later_pivots, x->rows, false);
  times_left(stages.second, *between = temporary_copy(*x));
}

// For x = inverse(t) b: dx -= dt x. Frees x.
static void subtract_change(Triangle dt, Matrix x, Matrix dx) {
  Matrix full = spread_out(dt);
  multiply(-1, full, x, 1, dx);
  free(full.at), free(x.at);
}

// The transpose of that: dt -= dx x'. Frees x.
static void subtract_outer(Triangle dt, Matrix x, Matrix dx) {
  Matrix full = spread_out(dt);
  multiply(-1, dx, transposed(x), 1, full);
  take_triangle(full, dt);
  free(x.at);
}

int RULED(LAPACK(solve))(int flag, int n, int count, const REAL *a, size_t a_bytes, int lda, const int *pivots,
                         size_t pivot_bytes, REAL *b, size_t b_bytes, int ldb, int by_rows) {
  if (pivot_bytes)
    return WITH_FLAG_AND_STATUS(OWN_LAPACK(getrs), ORDER(by_rows) PASS(char, flag), I(n), I(count), a, I(lda), pivots, b, I(ldb));
  return WITH_FLAG_AND_STATUS(OWN_LAPACK(potrs), ORDER(by_rows) PASS(char, flag), I(n), I(count), a, I(lda), b, I(ldb));
}

int TANGENT(LAPACK(solve))(Tape *tape, PARAMETERS) {
  int status = CALL_RULED(LAPACK(solve))(OWN_ARGUMENTS);
  if (status || !db || !b_bytes) return status;
  bool swaps_last = pivot_bytes && !is_letter(flag, 'N');
  Stages stages = stages_of(A, pivot_bytes, flag), d = stages_of(shadow_of(A, da), pivot_bytes, flag);
  Matrix dx = shadow_of(B, db), x, between;
  if (da) unsolve(stages, B, swaps_last ? pivots : NULL, &x, &between);
  if (pivot_bytes && !swaps_last) swap_rows(dx, pivots, n, false);
  if (da) subtract_change(d.first, between, dx);
  divide_left(stages.first, dx);
  if (da) subtract_change(d.second, x, dx);
  divide_left(stages.second, dx);
  if (swaps_last) swap_rows(dx, pivots, n, true);
  return status;
}

int AUGMENTED(LAPACK(solve))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  Outcome *kept = *record = on_tape(tape, sizeof *kept);
  kept->status = CALL_RULED(LAPACK(solve))(OWN_ARGUMENTS);
  if (kept->status || !db) return kept->status;
  kept->factors = kept_matrix(tape, lasts(lasting, 3), A);
  if (pivot_bytes) kept->pivots = kept_pivots(tape, pivots, pivot_bytes);
  if (da) kept->solution = kept_matrix(tape, false, B);
  return 0;
}

void REVERSE(LAPACK(solve))(Tape *tape, Outcome *kept, PARAMETERS) {
  Matrix dx = shadow_of(B, db), x, between;
  if (kept->status || !db || is_zero(dx, false)) return;
  bool swaps_last = pivot_bytes && !is_letter(flag, 'N');
  Stages stages = stages_of(kept->factors, pivot_bytes, flag), d = stages_of(shadow_of(A, da), pivot_bytes, flag);
  if (da) unsolve(stages, kept->solution, swaps_last ? kept->pivots : NULL, &x, &between);
  if (swaps_last) swap_rows(dx, kept->pivots, n, false);
  divide_left(flipped(stages.second), dx);
  if (da) subtract_outer(d.second, x, dx);
  divide_left(flipped(stages.first), dx);
  if (da) subtract_outer(d.first, between, dx);
  if (pivot_bytes && !swaps_last) swap_rows(dx, kept->pivots, n, true);
}
#undef PARAMETERS
#undef A
#undef B

SPECIALISED int factor_lu(bool by_rows, int m, int n, REAL *a, int lda, int *pivots) {
  size_t pivot_bytes = integer_bytes(lesser(m, n));
  return CALL_RULED(LAPACK(getrf))(m, n, a, matrix_bytes(m, n, lda, by_rows), lda, by_rows, pivots, pivot_bytes);
}

SPECIALISED int factor_cholesky(bool by_rows, char uplo, int n, REAL *a, int lda) {
  return CALL_RULED(LAPACK(potrf))(uplo, n, a, matrix_bytes(n, n, lda, by_rows), lda, by_rows);
}

SPECIALISED int solve(bool by_rows, bool is_lu, char flag, int n, int count, const REAL *a, int lda, const int *pivots,
                      REAL *b, int ldb) {
  if (!n) return 0;
  return CALL_RULED(LAPACK(solve))(flag, n, count, a, matrix_bytes(n, n, lda, by_rows), lda, pivots,
                                   is_lu ? integer_bytes(n) : 0, b, matrix_bytes(n, count, ldb, by_rows), ldb, by_rows);
}

// gesv and posv: the factors and a solve in one call. With z = inverse(a') dx, the solve's share of da is -z x', which
// takes quadratic time. Only what the factors' own adjoints add takes more.

#define A matrix(a, n, n, lda, by_rows)
#define B matrix(b, n, count, ldb, by_rows)
#define PARAMETERS                                                                                                     \
  int flag, int n, int count, REAL *a, REAL *da, size_t a_bytes, int lda, int *pivots, size_t pivot_bytes, REAL *b,    \
      REAL *db, size_t b_bytes, int ldb, int by_rows
#define FOR_LU n, n, a, da, a_bytes, lda, by_rows, pivots, pivot_bytes
#define FOR_CHOLESKY flag, n, a, da, a_bytes, lda, by_rows
ROLES(LAPACK(factor_and_solve), "plain plain plain" UPDATES "plain writes:int bytes" UPDATES "plain plain; repeatable")

#define FACTOR_AND_SOLVE(FORM)                                                                                         \
  (int flag, int n, int count, REAL *a, size_t a_bytes, int lda, int *pivots, size_t pivot_bytes, REAL *b,             \
   size_t b_bytes, int ldb, int by_rows) {                                                                             \
    int status = pivot_bytes ? FORM(LAPACK(getrf))(n, n, a, a_bytes, lda, by_rows, pivots, pivot_bytes)                \
                             : FORM(LAPACK(potrf))(flag, n, a, a_bytes, lda, by_rows);                                 \
    return status ? status : FORM(LAPACK(solve))(OWN_ARGUMENTS);                                                       \
  }
int RULED(LAPACK(factor_and_solve)) FACTOR_AND_SOLVE(CALL_RULED)

int TANGENT(LAPACK(factor_and_solve))(Tape *tape, PARAMETERS) {
  int status = pivot_bytes ? TANGENT(LAPACK(getrf))(tape, FOR_LU) : TANGENT(LAPACK(potrf))(tape, FOR_CHOLESKY);
  if (status) return status;
  return TANGENT(LAPACK(solve))(tape, flag, n, count, a, da, a_bytes, lda, pivots, pivot_bytes, b, db, b_bytes, ldb, by_rows);
}

int AUGMENTED(LAPACK(factor_and_solve))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  Outcome *kept = *record = on_tape(tape, sizeof *kept);
  if ((kept->status = CALL_RULED(LAPACK(factor_and_solve))(OWN_ARGUMENTS))) return kept->status;
  kept->factors = kept_matrix(tape, false, A);
  if (pivot_bytes) kept->pivots = kept_pivots(tape, pivots, pivot_bytes);
  if (da) kept->solution = kept_matrix(tape, false, B);
  return 0;
}

void REVERSE(LAPACK(factor_and_solve))(Tape *tape, Outcome *kept, PARAMETERS) {
  Outcome factored = *kept;
  if (!pivot_bytes && is_letter(flag, 'U')) factored.factors = transposed(kept->factors);
  if (pivot_bytes) REVERSE(LAPACK(getrf))(tape, &factored, FOR_LU);
  else REVERSE(LAPACK(potrf))(tape, &factored, FOR_CHOLESKY);
  Matrix z = shadow_of(B, db), change = shadow_of(A, da);
  if (kept->status || !db || is_zero(z, false)) return;
  REVERSE(LAPACK(solve))(tape, kept, flag, n, count, a, NULL, a_bytes, lda, pivots, pivot_bytes, b, db, b_bytes, ldb, by_rows);
  if (!da) return;
  if (pivot_bytes) return multiply(-1, z, transposed(kept->solution), 1, change);
  Matrix full = temporary_like(change);
  multiply(-1, z, transposed(kept->solution), 0, full);
  if (is_letter(flag, 'U')) change = transposed(change);
  EACH_ENTRY(full, i, j) if (i >= j) *entry(change, i, j) += *entry(full, i, j) + (i > j ? *entry(full, j, i) : 0);
  free(full.at);
}
#undef PARAMETERS
#undef A
#undef B

SPECIALISED int factor_and_solve(bool by_rows, bool is_lu, char flag, int n, int count, REAL *a, int lda, int *pivots,
                                 REAL *b, int ldb) {
  if (!n) return 0;
  return CALL_RULED(LAPACK(factor_and_solve))(flag, n, count, a, matrix_bytes(n, n, lda, by_rows), lda, pivots,
                                              is_lu ? integer_bytes(n) : 0, b, matrix_bytes(n, count, ldb, by_rows), ldb, by_rows);
}
