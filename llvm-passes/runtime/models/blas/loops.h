// Each ruled function again, as loops. A derivative that is itself differentiated is taken of these, since the sweeps
// skip work where a derivative is zero.

// With a factor of zero, the BLAS ignores what may not be a number.
static inline REAL scaled(REAL factor, REAL old) { return factor == 0 && old - old != 0 ? 0 : factor * old; }

REAL BY_LOOPS(BLAS(dot))(int n, const REAL *x, size_t x_bytes, int incx, const REAL *y, size_t y_bytes, int incy) {
  REAL sum = 0;
  for (int i = 0; i < n; i++) sum += *element(vector(x, n, incx), i) * *element(vector(y, n, incy), i);
  return sum;
}

REAL BY_LOOPS(BLAS(nrm2))(int n, const REAL *x, size_t x_bytes, int incx) {
  if (incx <= 0) stop("libraries differ on nrm2 with a step below 1, so it has no second derivative");
  return __builtin_elementwise_sqrt(BY_LOOPS(BLAS(dot))(n, x, x_bytes, incx, x, x_bytes, incx));
}

void BY_LOOPS(BLAS(axpy))(int n, REAL alpha, const REAL *x, size_t x_bytes, int incx, REAL *y, size_t y_bytes, int incy) {
  for (int i = 0; i < n; i++) *element(vector(y, n, incy), i) += alpha * *element(vector(x, n, incx), i);
}

void BY_LOOPS(BLAS(scal))(int n, REAL alpha, REAL *x, size_t x_bytes, int incx) {
  for (ptrdiff_t i = 0; i < n && incx > 0; i++) x[i * incx] = scaled(alpha, x[i * incx]);
}

void BY_LOOPS(BLAS(gemv))(int m, int n, REAL alpha, const REAL *a, size_t a_bytes, int lda, int a_by_rows, const REAL *x,
                          size_t x_bytes, int incx, REAL beta, REAL *y, size_t y_bytes, int incy) {
  for (int i = 0; i < m && n > 0; i++) {
    REAL sum = 0, *out = element(vector(y, m, incy), i);
    for (int j = 0; j < n; j++) sum += *entry(matrix(a, m, n, lda, a_by_rows), i, j) * *element(vector(x, n, incx), j);
    *out = alpha * sum + scaled(beta, *out);
  }
}

void BY_LOOPS(BLAS(gemm))(int m, int n, int k, REAL alpha, const REAL *a, size_t a_bytes, int lda, int a_by_rows,
                          const REAL *b, size_t b_bytes, int ldb, int b_by_rows, REAL beta, REAL *c, size_t c_bytes,
                          int ldc, int c_by_rows) {
  Matrix left = matrix(a, m, k, lda, a_by_rows), right = matrix(b, k, n, ldb, b_by_rows), out = matrix(c, m, n, ldc, c_by_rows);
  EACH_ENTRY(out, i, j) {
    REAL sum = 0;
    for (int l = 0; l < k; l++) sum += *entry(left, i, l) * *entry(right, l, j);
    *entry(out, i, j) = alpha * sum + scaled(beta, *entry(out, i, j));
  }
}

int BY_LOOPS(LAPACK(getrf))(int m, int n, REAL *at, size_t a_bytes, int lda, int by_rows, int *pivots, size_t pivot_bytes) {
  Matrix a = matrix(at, m, n, lda, by_rows);
  int status = 0;
  for (int k = 0; k < lesser(m, n); k++) {
    int best = k;
    for (int i = k; i < m; i++)
      if (__builtin_elementwise_abs(*entry(a, i, k)) > __builtin_elementwise_abs(*entry(a, best, k))) best = i;
    set_integer(pivots, k, best + 1);
    swap_row(a, k, best);
    if (*entry(a, k, k) == 0 && !status) status = k + 1;
    for (int i = k + 1; i < m && *entry(a, k, k) != 0; i++) {
      REAL factor = *entry(a, i, k) /= *entry(a, k, k);
      for (int j = k + 1; j < n; j++) *entry(a, i, j) -= factor * *entry(a, k, j);
    }
  }
  return status;
}

int BY_LOOPS(LAPACK(potrf))(int uplo, int n, REAL *at, size_t a_bytes, int lda, int by_rows) {
  Matrix a = matrix(at, n, n, lda, by_rows != is_letter(uplo, 'U'));
  for (int j = 0; j < n; j++)
    for (int i = j; i < n; i++) {
      REAL rest = *entry(a, i, j);
      for (int k = 0; k < j; k++) rest -= *entry(a, i, k) * *entry(a, j, k);
      if (i == j && !(rest > 0)) return j + 1;
      *entry(a, i, j) = i == j ? __builtin_elementwise_sqrt(rest) : rest / *entry(a, j, j);
    }
  return 0;
}

SPECIALISED void substitute(Triangle t, Matrix x) {
  EACH_ENTRY(x, step, j) {
    int i = t.is_lower ? step : x.rows - 1 - step;
    REAL rest = *entry(x, i, j);
    for (int k = t.is_lower ? 0 : i + 1; k < (t.is_lower ? i : x.rows); k++) rest -= *entry(t.of, i, k) * *entry(x, k, j);
    *entry(x, i, j) = t.is_unit ? rest : rest / *entry(t.of, i, i);
  }
}

int BY_LOOPS(LAPACK(solve))(int flag, int n, int count, const REAL *a, size_t a_bytes, int lda, const int *pivots,
                            size_t pivot_bytes, REAL *b, size_t b_bytes, int ldb, int by_rows) {
  bool swaps_last = pivot_bytes && !is_letter(flag, 'N');
  Stages stages = stages_of(matrix(a, n, n, lda, by_rows), pivot_bytes, flag);
  Matrix x = matrix(b, n, count, ldb, by_rows);
  if (pivot_bytes && !swaps_last) swap_rows(x, pivots, n, false);
  substitute(stages.first, x);
  substitute(stages.second, x);
  if (swaps_last) swap_rows(x, pivots, n, true);
  return 0;
}

int BY_LOOPS(LAPACK(factor_and_solve)) FACTOR_AND_SOLVE(BY_LOOPS)

void BY_LOOPS(BLAS(trsm))(int n, int count, const REAL *a, size_t a_bytes, int lda, int a_by_rows, int is_lower, int is_unit,
                          REAL *b, size_t b_bytes, int ldb, int b_by_rows) {
  substitute((Triangle){matrix(a, n, n, lda, a_by_rows), is_lower, is_unit}, matrix(b, n, count, ldb, b_by_rows));
}
