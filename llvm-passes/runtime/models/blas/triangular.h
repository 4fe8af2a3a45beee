// trsm: b becomes x = inverse(t) b, where t is n by n.

#undef A
#undef B
#define T(at) (Triangle){matrix(at, n, n, lda, a_by_rows), is_lower, is_unit}
#define B(at) matrix(at, n, count, ldb, b_by_rows)
#undef PARAMETERS
#define PARAMETERS                                                                                                     \
  int n, int count, const REAL *a, REAL *da, size_t a_bytes, int lda, int a_by_rows, int is_lower, int is_unit,        \
      REAL *b, REAL *db, size_t b_bytes, int ldb, int b_by_rows
ROLES(BLAS(trsm), "plain plain" REREADS "plain plain plain plain" UPDATES "plain plain; repeatable")

void RULED(BLAS(trsm))(int n, int count, const REAL *a, size_t a_bytes, int lda, int a_by_rows, int is_lower, int is_unit,
                       REAL *b, size_t b_bytes, int ldb, int b_by_rows) {
  if (b_bytes) divide_left(T(a), B(b));
}

void TANGENT(BLAS(trsm))(Tape *tape, PARAMETERS) {
  if (!b_bytes) return;
  divide_left(T(a), B(b));
  if (db && da) subtract_change(T(da), temporary_copy(B(b)), B(db));
  if (db) divide_left(T(a), B(db));
}

void AUGMENTED(BLAS(trsm))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  if (!b_bytes) return;
  NEW_RECORD(Outcome);
  divide_left(T(a), B(b));
  if (db) kept->factors = kept_matrix(tape, lasts(lasting, 2), T(a).of);
  if (db && da) kept->solution = kept_matrix(tape, false, B(b));
}

void REVERSE(BLAS(trsm))(Tape *tape, Outcome *kept, PARAMETERS) {
  if (!b_bytes || !db || is_zero(B(db), false)) return;
  divide_left(flipped((Triangle){kept->factors, is_lower, is_unit}), B(db));
  if (da) subtract_outer(T(da), temporary_copy(kept->solution), B(db));
}
#undef T
#undef B
#undef PARAMETERS
