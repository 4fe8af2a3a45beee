// Rules for dot, nrm2, axpy, scal, gemv and gemm.

#define X vector(x, n, incx)
#define DX vector(dx, n, incx)
#define Y vector(y, n, incy)
#define DY vector(dy, n, incy)
#define NEW_RECORD(type) type *kept = *record = on_tape(tape, sizeof(type))

typedef struct {
  Vector x, y;
} Vectors;

// dot: x'y

#define PARAMETERS                                                                                                     \
  int n, const REAL *x, REAL *dx, size_t x_bytes, int incx, const REAL *y, REAL *dy, size_t y_bytes, int incy, REAL *dr
ROLES(BLAS(dot), "plain" REREADS "plain" REREADS "plain; repeatable")

REAL RULED(BLAS(dot))(int n, const REAL *x, size_t x_bytes, int incx, const REAL *y, size_t y_bytes, int incy) {
  return dot(X, Y);
}

REAL TANGENT(BLAS(dot))(Tape *tape, PARAMETERS) {
  *dr = (dx ? guarded_dot(Y, DX) : 0) + (dy ? guarded_dot(X, DY) : 0);
  return dot(X, Y);
}

REAL AUGMENTED(BLAS(dot))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  NEW_RECORD(Vectors);
  if (dy) kept->x = kept_vector(tape, lasts(lasting, 1), X);
  if (dx) kept->y = kept_vector(tape, lasts(lasting, 4), Y);
  return dot(X, Y);
}

void REVERSE(BLAS(dot))(Tape *tape, Vectors *kept, PARAMETERS) {
  if (dx) add_unless_zero(*dr, kept->y, DX);
  if (dy) add_unless_zero(*dr, kept->x, DY);
}
#undef PARAMETERS

REAL MODEL(BLAS(dot))(INT n, const REAL *x, INT incx, const REAL *y, INT incy) {
  return CALL_RULED(BLAS(dot))(VALUE(n), x, vector_bytes(VALUE(n), VALUE(incx)), VALUE(incx), y,
                               vector_bytes(VALUE(n), VALUE(incy)), VALUE(incy));
}

// nrm2: |x|, whose derivative at zero is taken as zero

#define PARAMETERS int n, const REAL *x, REAL *dx, size_t x_bytes, int incx, REAL *dr
ROLES(BLAS(nrm2), "plain" REREADS "plain; repeatable")

typedef struct {
  Vector x;
  REAL norm;
} Norm;

REAL RULED(BLAS(nrm2))(int n, const REAL *x, size_t x_bytes, int incx) { return OWN_BLAS(nrm2)(I(n), x, I(incx)); }

REAL TANGENT(BLAS(nrm2))(Tape *tape, PARAMETERS) {
  REAL norm = CALL_RULED(BLAS(nrm2))(n, x, x_bytes, incx);
  REAL product = dx && norm ? guarded_dot(X, DX) : 0;
  *dr = product ? product / norm : 0;
  return norm;
}

REAL AUGMENTED(BLAS(nrm2))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  NEW_RECORD(Norm);
  kept->x = kept_vector(tape, !dx || lasts(lasting, 1), X);
  return kept->norm = CALL_RULED(BLAS(nrm2))(n, x, x_bytes, incx);
}

void REVERSE(BLAS(nrm2))(Tape *tape, Norm *kept, PARAMETERS) {
  if (dx && *dr && kept->norm) add(*dr / kept->norm, kept->x, DX);
}
#undef PARAMETERS

REAL MODEL(BLAS(nrm2))(INT n, const REAL *x, INT incx) {
  return CALL_RULED(BLAS(nrm2))(VALUE(n), x, vector_bytes(VALUE(n), VALUE(incx)), VALUE(incx));
}

// axpy: y += alpha x

#define PARAMETERS                                                                                                     \
  int n, REAL alpha, REAL *dalpha, const REAL *x, REAL *dx, size_t x_bytes, int incx, REAL *y, REAL *dy,               \
      size_t y_bytes, int incy
ROLES(BLAS(axpy), "plain active" REREADS "plain" UPDATES "plain; repeatable")

void RULED(BLAS(axpy))(int n, REAL alpha, const REAL *x, size_t x_bytes, int incx, REAL *y, size_t y_bytes, int incy) {
  add(alpha, X, Y);
}

void TANGENT(BLAS(axpy))(Tape *tape, PARAMETERS) {
  if (dy && dx) guarded_add(alpha, DX, DY);
  if (dy && dalpha) add_unless_zero(*dalpha, X, DY);
  add(alpha, X, Y);
}

void AUGMENTED(BLAS(axpy))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  if (dy && dalpha) {
    NEW_RECORD(Vector);
    *kept = kept_vector(tape, lasts(lasting, 2), X);
  }
  add(alpha, X, Y);
}

void REVERSE(BLAS(axpy))(Tape *tape, Vector *kept, PARAMETERS) {
  if (dy && dalpha) *dalpha += guarded_dot(*kept, DY);
  if (dy && dx) guarded_add(alpha, DY, DX);
}
#undef PARAMETERS

void MODEL(BLAS(axpy))(INT n, IN(REAL) alpha, const REAL *x, INT incx, REAL *y, INT incy) {
  CALL_RULED(BLAS(axpy))(VALUE(n), VALUE(alpha), x, vector_bytes(VALUE(n), VALUE(incx)), VALUE(incx), y,
                         vector_bytes(VALUE(n), VALUE(incy)), VALUE(incy));
}

// scal: x *= alpha. The BLAS does nothing unless the step is positive.

#define PARAMETERS int n, REAL alpha, REAL *dalpha, REAL *x, REAL *dx, size_t x_bytes, int incx
ROLES(BLAS(scal), "plain active" UPDATES "plain; repeatable")

void RULED(BLAS(scal))(int n, REAL alpha, REAL *x, size_t x_bytes, int incx) { OWN_BLAS(scal)(I(n), R(alpha), x, I(incx)); }

void TANGENT(BLAS(scal))(Tape *tape, PARAMETERS) {
  if (dx) CALL_RULED(BLAS(scal))(n, alpha, dx, x_bytes, incx);
  if (dx && dalpha && incx > 0) add_unless_zero(*dalpha, X, DX);
  CALL_RULED(BLAS(scal))(n, alpha, x, x_bytes, incx);
}

void AUGMENTED(BLAS(scal))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  if (dx && dalpha && incx > 0) {
    NEW_RECORD(Vector);
    *kept = kept_vector(tape, false, X);
  }
  CALL_RULED(BLAS(scal))(n, alpha, x, x_bytes, incx);
}

void REVERSE(BLAS(scal))(Tape *tape, Vector *kept, PARAMETERS) {
  if (dx && dalpha && incx > 0) *dalpha += guarded_dot(*kept, DX);
  if (dx) CALL_RULED(BLAS(scal))(n, alpha, dx, x_bytes, incx);
}
#undef PARAMETERS

void MODEL(BLAS(scal))(INT n, IN(REAL) alpha, REAL *x, INT incx) {
  CALL_RULED(BLAS(scal))(VALUE(n), VALUE(alpha), x, vector_bytes(VALUE(n), VALUE(incx)), VALUE(incx));
}

// gemv: y = alpha a x + beta y, where a is m by n. The BLAS does nothing if a is empty.

#undef Y
#undef DY
#define Y vector(y, m, incy)
#define DY vector(dy, m, incy)
#define A matrix(a, m, n, lda, a_by_rows)
#define PARAMETERS                                                                                                     \
  int m, int n, REAL alpha, REAL *dalpha, const REAL *a, REAL *da, size_t a_bytes, int lda, int a_by_rows,             \
      const REAL *x, REAL *dx, size_t x_bytes, int incx, REAL beta, REAL *dbeta, REAL *y, REAL *dy, size_t y_bytes,    \
      int incy
ROLES(BLAS(gemv), "plain plain active" REREADS "plain plain" REREADS "plain active" UPDATES "plain; repeatable")

typedef struct {
  Matrix a;
  Vector x, y, product;
} Application;

void RULED(BLAS(gemv))(int m, int n, REAL alpha, const REAL *a, size_t a_bytes, int lda, int a_by_rows, const REAL *x,
                       size_t x_bytes, int incx, REAL beta, REAL *y, size_t y_bytes, int incy) {
  apply(alpha, A, X, beta, Y);
}

void TANGENT(BLAS(gemv))(Tape *tape, PARAMETERS) {
  if (dy && a_bytes) {
    scale(as_row(DY), beta);
    if (dbeta) add_unless_zero(*dbeta, Y, DY);
    if (dalpha && *dalpha) apply(*dalpha, A, X, 1, DY);
    if (da) guarded_apply_derivative(alpha, shadow_of(A, da), X, DY);
    if (dx) guarded_apply(alpha, A, DX, DY);
  }
  apply(alpha, A, X, beta, Y);
}

void AUGMENTED(BLAS(gemv))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  if (dy && a_bytes) {
    NEW_RECORD(Application);
    if (dx) kept->a = kept_matrix(tape, lasts(lasting, 3), A);
    if (da) kept->x = kept_vector(tape, lasts(lasting, 7), X);
    if (dbeta) kept->y = kept_vector(tape, false, Y);
    if (dalpha) {
      kept->product = vector(memset(on_tape(tape, m * sizeof(REAL)), 0, m * sizeof(REAL)), m, 1);
      apply(1, A, X, 0, kept->product);
    }
  }
  apply(alpha, A, X, beta, Y);
}

void REVERSE(BLAS(gemv))(Tape *tape, Application *kept, PARAMETERS) {
  if (!dy || !a_bytes) return;
  if (dalpha) *dalpha += guarded_dot(kept->product, DY);
  if (dbeta) *dbeta += guarded_dot(kept->y, DY);
  if (da) guarded_add_outer(alpha, DY, kept->x, shadow_of(A, da));
  if (dx) guarded_apply(alpha, transposed(kept->a), DY, DX);
  scale(as_row(DY), beta);
}
#undef PARAMETERS
#undef A

void MODEL(BLAS(gemv))(ORDER_PARAMETER FLAG trans, INT rows, INT columns, IN(REAL) alpha, const REAL *a, INT lda,
                       const REAL *x, INT incx, IN(REAL) beta, REAL *y, INT incy) {
  bool flips = IS_TRANSPOSED(trans), by_rows = BY_ROWS != flips;
  int m = flips ? VALUE(columns) : VALUE(rows), n = flips ? VALUE(rows) : VALUE(columns);
  CALL_RULED(BLAS(gemv))(m, n, VALUE(alpha), a, matrix_bytes(m, n, VALUE(lda), by_rows), VALUE(lda), by_rows, x,
                         vector_bytes(n, VALUE(incx)), VALUE(incx), VALUE(beta), y, vector_bytes(m, VALUE(incy)),
                         VALUE(incy));
}

// gemm: c = alpha a b + beta c, where a is m by k and b is k by n

#define A matrix(a, m, k, lda, a_by_rows)
#define B matrix(b, k, n, ldb, b_by_rows)
#define C matrix(c, m, n, ldc, c_by_rows)
#define DC shadow_of(C, dc)
#define PARAMETERS                                                                                                     \
  int m, int n, int k, REAL alpha, REAL *dalpha, const REAL *a, REAL *da, size_t a_bytes, int lda, int a_by_rows,      \
      const REAL *b, REAL *db, size_t b_bytes, int ldb, int b_by_rows, REAL beta, REAL *dbeta, REAL *c, REAL *dc,      \
      size_t c_bytes, int ldc, int c_by_rows
ROLES(BLAS(gemm),
      "plain plain plain active" REREADS "plain plain" REREADS "plain plain active" UPDATES "plain plain; repeatable")

typedef struct {
  Matrix a, b, c, product;
} Product;

void RULED(BLAS(gemm))(int m, int n, int k, REAL alpha, const REAL *a, size_t a_bytes, int lda, int a_by_rows,
                       const REAL *b, size_t b_bytes, int ldb, int b_by_rows, REAL beta, REAL *c, size_t c_bytes,
                       int ldc, int c_by_rows) {
  multiply(alpha, A, B, beta, C);
}

void TANGENT(BLAS(gemm))(Tape *tape, PARAMETERS) {
  if (dc) {
    scale(DC, beta);
    if (dbeta && *dbeta) add_matrix(*dbeta, C, DC);
    if (dalpha && *dalpha) multiply(*dalpha, A, B, 1, DC);
    if (da) guarded_multiply_derivative(alpha, shadow_of(A, da), B, DC);
    if (db) guarded_multiply(alpha, A, shadow_of(B, db), DC);
  }
  multiply(alpha, A, B, beta, C);
}

void AUGMENTED(BLAS(gemm))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  if (dc) {
    NEW_RECORD(Product);
    if (db) kept->a = kept_matrix(tape, lasts(lasting, 4), A);
    if (da) kept->b = kept_matrix(tape, lasts(lasting, 8), B);
    if (dbeta) kept->c = kept_matrix(tape, false, C);
    if (dalpha) multiply(1, A, B, 0, kept->product = packed_like(C, on_tape(tape, packed_bytes(C))));
  }
  multiply(alpha, A, B, beta, C);
}

void REVERSE(BLAS(gemm))(Tape *tape, Product *kept, PARAMETERS) {
  if (!dc) return;
  if (dalpha) *dalpha += guarded_dot_matrices(kept->product, DC);
  if (dbeta) *dbeta += guarded_dot_matrices(kept->c, DC);
  if (da) guarded_multiply_derivative(alpha, DC, transposed(kept->b), shadow_of(A, da));
  if (db) guarded_multiply(alpha, transposed(kept->a), DC, shadow_of(B, db));
  scale(DC, beta);
}

void MODEL(BLAS(gemm))(ORDER_PARAMETER FLAG transa, FLAG transb, INT m, INT n, INT k, IN(REAL) alpha, const REAL *a,
                       INT lda, const REAL *b, INT ldb, IN(REAL) beta, REAL *c, INT ldc) {
  bool a_by_rows = BY_ROWS != IS_TRANSPOSED(transa), b_by_rows = BY_ROWS != IS_TRANSPOSED(transb);
  CALL_RULED(BLAS(gemm))(VALUE(m), VALUE(n), VALUE(k), VALUE(alpha),
                         a, matrix_bytes(VALUE(m), VALUE(k), VALUE(lda), a_by_rows), VALUE(lda), a_by_rows,
                         b, matrix_bytes(VALUE(k), VALUE(n), VALUE(ldb), b_by_rows), VALUE(ldb), b_by_rows, VALUE(beta),
                         c, matrix_bytes(VALUE(m), VALUE(n), VALUE(ldc), BY_ROWS), VALUE(ldc), BY_ROWS);
}
