// The common complex routines of the BLAS.
#pragma STDC CX_LIMITED_RANGE ON

typedef REAL _Complex Complex;

// A vector is a matrix with one column.
typedef struct {
  Complex *at;
  int rows, columns;
  ptrdiff_t down, across;
  bool is_conjugated;
} Grid;

SPECIALISED Grid list(const Complex *at, int length, int step) {
  return (Grid){(Complex *)at + (step < 0 ? (ptrdiff_t)(1 - length) * step : 0), at_least(0, length), 1, step, 0, false};
}

SPECIALISED Grid grid(const Complex *at, int rows, int columns, int lead, bool by_rows, bool is_conjugated) {
  return (Grid){(Complex *)at, at_least(0, rows), at_least(0, columns), by_rows ? lead : 1, by_rows ? 1 : lead, is_conjugated};
}

SPECIALISED Grid turned(Grid a, bool conjugates) { return (Grid){a.at, a.columns, a.rows, a.across, a.down, a.is_conjugated != conjugates}; }
#define CELL(a, i, j) (a).at[(i) * (a).down + (j) * (a).across]
SPECIALISED Complex read(Grid a, int i, int j) { return a.is_conjugated ? ~CELL(a, i, j) : CELL(a, i, j); }

SPECIALISED Complex times_old(Complex factor, Complex old) {
  REAL size = __real__ old + __imag__ old;
  return factor == 0 && size - size != 0 ? 0 : factor * old;
}

// c = alpha a b + beta c, where one of them is a vector.
SPECIALISED void thin_product(Complex alpha, Grid a, Grid b, Complex beta, Grid c) {
  EACH_ENTRY(c, i, j) {
    Complex sum = 0;
    EACH(l, a.columns) sum += read(a, i, l) * read(b, l, j);
    CELL(c, i, j) = alpha * sum + times_old(beta, CELL(c, i, j));
  }
}

// The same for matrices, by one real product of twice the size. `shape` leaves out a triangle of c if it is not zero.
SPECIALISED void wide_product(Complex alpha, Grid a, Grid b, Complex beta, Grid c, int shape) {
  int m = c.rows, k = a.columns;
  TEMPORARY(left, 2 * m, 2 * k);
  TEMPORARY(right, 2 * k, c.columns);
  EACH_ENTRY(a, i, j) {
    AT(left, i, j) = AT(left, m + i, k + j) = __real__ read(a, i, j);
    AT(left, i, k + j) = -(AT(left, m + i, j) = __imag__ read(a, i, j));
  }
  EACH_ENTRY(b, i, j) AT(right, i, j) = __real__ read(b, i, j), AT(right, k + i, j) = __imag__ read(b, i, j);
  PRODUCT(parts, left, right);
  EACH_ENTRY(c, i, j) if (shape * (i - j) >= 0) {
    CELL(c, i, j) = alpha * __builtin_complex(AT(parts, i, j), AT(parts, m + i, j)) + times_old(beta, CELL(c, i, j));
    if (shape && i == j) __imag__ CELL(c, i, j) = 0;
  }
}

SPECIALISED void free_grid(Grid *a) { free(a->at); }

SPECIALISED Grid hermitian(Grid a, bool is_lower) {
  Grid full = grid(allocate_or_stop((size_t)a.rows * a.rows * sizeof(Complex)), a.rows, a.rows, a.rows, false, false);
  EACH_ENTRY(a, i, j) CELL(full, i, j) = i == j ? __real__ CELL(a, i, i) : (i > j) == is_lower ? CELL(a, i, j) : ~CELL(a, j, i);
  return full;
}

SPECIALISED Complex inner(Grid x, Grid y, bool conjugates) {
  Complex sum = 0;
  EACH(i, x.rows) sum += read(turned(x, conjugates), 0, i) * CELL(y, i, 0);
  return sum;
}

#define COMPLEX_ROUTINE(name, parameters, ...) void MODEL(COMPLEX_BLAS(name)) parameters { __VA_ARGS__; }
#define NUMBER const Complex *
#define LIST(x) Complex *x, INT inc##x
#define GRID(a) Complex *a, INT ld##a
#define OF_LENGTH(x, length) list(x, length, VALUE(inc##x))
#define XS OF_LENGTH(x, N)
#define YS OF_LENGTH(y, N)
#define PLAIN(a, rows, columns) grid(a, rows, columns, VALUE(ld##a), BY_ROWS, false)
#define FLAGGED(a, rows, columns, flag) grid(a, rows, columns, VALUE(ld##a), BY_ROWS != IS_TRANSPOSED(flag), IS_CONJUGATED(flag))
#define HERMITIAN(n) __attribute__((cleanup(free_grid))) Grid full = hermitian(PLAIN(a, n, n), IS_LOWER(uplo))
#define WHILE_FORWARD(n) (VALUE(incx) > 0 ? (n) : 0)

COMPLEX_ROUTINE(copy, (INT n, LIST(x), LIST(y)), EACH(i, N) CELL(YS, i, 0) = CELL(XS, i, 0))
COMPLEX_ROUTINE(swap, (INT n, LIST(x), LIST(y)), EACH(i, N) { Complex old = CELL(XS, i, 0); CELL(XS, i, 0) = CELL(YS, i, 0), CELL(YS, i, 0) = old; })
COMPLEX_ROUTINE(axpy, (INT n, NUMBER alpha, LIST(x), LIST(y)), EACH(i, N) CELL(YS, i, 0) += *alpha * CELL(XS, i, 0))
COMPLEX_ROUTINE(scal, (INT n, NUMBER alpha, LIST(x)), EACH(i, WHILE_FORWARD(N)) CELL(XS, i, 0) *= *alpha)
void MODEL(COMPLEX_SCAL)(INT n, SCALAR alpha, LIST(x)) { EACH(i, WHILE_FORWARD(N)) CELL(XS, i, 0) *= ALPHA; }

REAL MODEL(COMPLEX_NORM)(INT n, LIST(x)) {
  FILLED(parts, 2, N, i ? __imag__ CELL(XS, j, 0) : __real__ CELL(XS, j, 0));
  return CALL_RULED(BLAS(nrm2))(2 * parts.columns, parts.at, packed_bytes(parts), 1);
}

#if IS_CBLAS
COMPLEX_ROUTINE(dotu_sub, (INT n, LIST(x), LIST(y), Complex *result), *result = inner(XS, YS, false))
COMPLEX_ROUTINE(dotc_sub, (INT n, LIST(x), LIST(y), Complex *result), *result = inner(XS, YS, true))
#else
Complex MODEL(COMPLEX_BLAS(dotu))(INT n, LIST(x), LIST(y)) { return inner(XS, YS, false); }
Complex MODEL(COMPLEX_BLAS(dotc))(INT n, LIST(x), LIST(y)) { return inner(XS, YS, true); }
#endif

COMPLEX_ROUTINE(gemv, (ORDER_PARAMETER FLAG trans, INT m, INT n, NUMBER alpha, GRID(a), LIST(x), NUMBER beta, LIST(y)),
                int rows = IS_TRANSPOSED(trans) ? N : M, columns = IS_TRANSPOSED(trans) ? M : N;
                if (columns) thin_product(*alpha, FLAGGED(a, rows, columns, trans), OF_LENGTH(x, columns), *beta, OF_LENGTH(y, rows)))
COMPLEX_ROUTINE(hemv, (ORDER_PARAMETER FLAG uplo, INT n, NUMBER alpha, GRID(a), LIST(x), NUMBER beta, LIST(y)),
                HERMITIAN(N); thin_product(*alpha, full, XS, *beta, YS))
COMPLEX_ROUTINE(geru, (ORDER_PARAMETER INT m, INT n, NUMBER alpha, LIST(x), LIST(y), GRID(a)),
                thin_product(*alpha, OF_LENGTH(x, M), turned(YS, false), 1, PLAIN(a, M, N)))
COMPLEX_ROUTINE(gerc, (ORDER_PARAMETER INT m, INT n, NUMBER alpha, LIST(x), LIST(y), GRID(a)),
                thin_product(*alpha, OF_LENGTH(x, M), turned(YS, true), 1, PLAIN(a, M, N)))
COMPLEX_ROUTINE(gemm, (ORDER_PARAMETER FLAG transa, FLAG transb, INT m, INT n, INT k, NUMBER alpha, GRID(a), GRID(b), NUMBER beta, GRID(c)),
                wide_product(*alpha, FLAGGED(a, M, K, transa), FLAGGED(b, K, N, transb), *beta, PLAIN(c, M, N), 0))
COMPLEX_ROUTINE(hemm, (ORDER_PARAMETER FLAG side, FLAG uplo, INT m, INT n, NUMBER alpha, GRID(a), GRID(b), NUMBER beta, GRID(c)),
                HERMITIAN(ORDER_OF_SIDE);
                wide_product(*alpha, IS_RIGHT(side) ? PLAIN(b, M, N) : full, IS_RIGHT(side) ? full : PLAIN(b, M, N), *beta, PLAIN(c, M, N), 0))
COMPLEX_ROUTINE(herk, (ORDER_PARAMETER FLAG uplo, FLAG trans, INT n, INT k, SCALAR alpha, GRID(a), SCALAR beta, GRID(c)),
                wide_product(ALPHA, FLAGGED(a, N, K, trans), turned(FLAGGED(a, N, K, trans), true), BETA, PLAIN(c, N, N), IS_LOWER(uplo) ? 1 : -1))
