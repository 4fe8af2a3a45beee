// The real routines of the BLAS that have no rule of their own. Each row has a name, its parameters and its work.

#define ROUTINE(name, parameters, ...) void MODEL(BLAS(name)) parameters { __VA_ARGS__; }
#define SCALAR IN(REAL)
#define STRIDED(x) REAL *x, INT inc##x
#define LAID_OUT(a) REAL *a, INT ld##a
#undef X
#undef Y
#undef C
#define N VALUE(n)
#define M VALUE(m)
#define K VALUE(k)
#define ALPHA VALUE(alpha)
#define BETA VALUE(beta)
#define X vector(x, N, VALUE(incx))
#define Y vector(y, N, VALUE(incy))
#define SHAPED(a, rows, columns) matrix(a, rows, columns, VALUE(ld##a), BY_ROWS)

// The first level.

SPECIALISED void rotate(Vector x, Vector y, REAL xx, REAL xy, REAL yx, REAL yy) {
  EACH(i, x.length) {
    REAL old = ITEM(x, i);
    ITEM(x, i) = xx * old + xy * ITEM(y, i), ITEM(y, i) = yx * old + yy * ITEM(y, i);
  }
}

SPECIALISED void make_rotation(REAL *a, REAL *b, REAL *c, REAL *s) {
  bool is_first_larger = ABS(*a) > ABS(*b);
  REAL larger = is_first_larger ? *a : *b, ratio = larger ? (is_first_larger ? *b : *a) / larger : 0;
  *c = larger ? *a / (larger * ROOT(1 + ratio * ratio)) : 1, *s = larger ? *b / (larger * ROOT(1 + ratio * ratio)) : 0;
  *a = larger * ROOT(1 + ratio * ratio), *b = is_first_larger || !larger ? *s : *c ? 1 / *c : 1;
}

// The first entry of `h` says which of the others are left out, as ones or zeros.
SPECIALISED void rotate_modified(Vector x, Vector y, const REAL *h) {
  if (h[0] == -1) rotate(x, y, h[1], h[3], h[2], h[4]);
  if (h[0] == 0) rotate(x, y, 1, h[3], h[2], 1);
  if (h[0] == 1) rotate(x, y, h[1], 1, -1, h[4]);
}

SPECIALISED double wide_dot(int n, const REAL *x, int incx, const REAL *y, int incy) {
  double sum = 0;
  EACH(i, n) sum += (double)ITEM(vector(x, n, incx), i) * ITEM(vector(y, n, incy), i);
  return sum;
}

ROUTINE(copy, (INT n, STRIDED(x), STRIDED(y)), EACH(i, N) ITEM(Y, i) = ITEM(X, i))
ROUTINE(swap, (INT n, STRIDED(x), STRIDED(y)), EACH(i, N) { REAL old = ITEM(X, i); ITEM(X, i) = ITEM(Y, i), ITEM(Y, i) = old; })
ROUTINE(axpby, (INT n, SCALAR alpha, STRIDED(x), SCALAR beta, STRIDED(y)), EACH(i, N) ITEM(Y, i) = ALPHA * ITEM(X, i) + scaled(BETA, ITEM(Y, i)))
ROUTINE(rot, (INT n, STRIDED(x), STRIDED(y), SCALAR c, SCALAR s), rotate(X, Y, VALUE(c), VALUE(s), -VALUE(s), VALUE(c)))
ROUTINE(rotm, (INT n, STRIDED(x), STRIDED(y), const REAL *h), rotate_modified(X, Y, h))
ROUTINE(rotg, (REAL *a, REAL *b, REAL *c, REAL *s), make_rotation(a, b, c, s))

REAL MODEL(BLAS(asum))(INT n, STRIDED(x)) {
  REAL sum = 0;
  EACH(i, VALUE(incx) > 0 ? N : 0) sum += ABS(ITEM(X, i));
  return sum;
}

// C counts from zero, and Fortran from one.
#if IS_CBLAS
size_t
#else
int
#endif
MODEL(INDEX(amax))(INT n, STRIDED(x)) {
  if (N < 1 || VALUE(incx) < 1) return 0;
  int best = 0;
  EACH(i, N) if (ABS(ITEM(X, i)) > ABS(ITEM(X, best))) best = i;
  return best + !IS_CBLAS;
}

// The second level. Most routines come for each packing, which has parameters of its own.

#define FULL_WIDTH
#define BAND_WIDTH INT k,
#define PACKED_WIDTH
#define FULL_MATRIX LAID_OUT(a)
#define BAND_MATRIX LAID_OUT(a)
#define PACKED_MATRIX REAL *a
#define FULL_HALF half(FULL, a, N, N, VALUE(lda), IS_LOWER(uplo), BY_ROWS)
#define BAND_HALF half(BAND, a, N, K, VALUE(lda), IS_LOWER(uplo), BY_ROWS)
#define PACKED_HALF half(PACKED, a, N, N, 0, IS_LOWER(uplo), BY_ROWS)

#define SYMMETRIC(name, packing)                                                                                       \
  ROUTINE(name, (ORDER_PARAMETER FLAG uplo, INT n, packing##_WIDTH SCALAR alpha, packing##_MATRIX, STRIDED(x), SCALAR beta, STRIDED(y)), \
          symmetric_product(ALPHA, packing##_HALF, X, BETA, Y))
#define TRIANGULAR(name, packing, solves)                                                                              \
  ROUTINE(name, (ORDER_PARAMETER FLAG uplo, FLAG trans, FLAG diag, INT n, packing##_WIDTH packing##_MATRIX, STRIDED(x)), \
          triangular_step(solves, packing##_HALF, IS_TRANSPOSED(trans), IS_UNIT(diag), X))
#define RANK_ONE(name, packing)                                                                                        \
  ROUTINE(name, (ORDER_PARAMETER FLAG uplo, INT n, SCALAR alpha, STRIDED(x), packing##_MATRIX), symmetric_update(ALPHA / 2, X, X, packing##_HALF))
#define RANK_TWO(name, packing)                                                                                        \
  ROUTINE(name, (ORDER_PARAMETER FLAG uplo, INT n, SCALAR alpha, STRIDED(x), STRIDED(y), packing##_MATRIX),            \
          symmetric_update(ALPHA, X, Y, packing##_HALF))

SYMMETRIC(symv, FULL) SYMMETRIC(sbmv, BAND) SYMMETRIC(spmv, PACKED)
TRIANGULAR(trmv, FULL, false) TRIANGULAR(tbmv, BAND, false) TRIANGULAR(tpmv, PACKED, false)
TRIANGULAR(trsv, FULL, true) TRIANGULAR(tbsv, BAND, true) TRIANGULAR(tpsv, PACKED, true)
RANK_ONE(syr, FULL) RANK_ONE(spr, PACKED) RANK_TWO(syr2, FULL) RANK_TWO(spr2, PACKED)

ROUTINE(gbmv, (ORDER_PARAMETER FLAG trans, INT m, INT n, INT kl, INT ku, SCALAR alpha, LAID_OUT(a), STRIDED(x), SCALAR beta, STRIDED(y)),
        band_product(ALPHA, band(a, M, N, VALUE(kl), VALUE(ku), VALUE(lda), BY_ROWS), IS_TRANSPOSED(trans), x, VALUE(incx), BETA, y, VALUE(incy)))
ROUTINE(ger, (ORDER_PARAMETER INT m, INT n, SCALAR alpha, STRIDED(x), STRIDED(y), LAID_OUT(a)),
        FILLED(left, M, 1, ITEM(vector(x, M, VALUE(incx)), i)); FILLED(right, 1, N, ITEM(Y, j));
        add_product(ALPHA, left, right, 1, SHAPED(a, M, N)))

// The third level. A product from the right is one from the left of the transposes.

#define SIDED(b) turned_if(IS_RIGHT(side), SHAPED(b, M, N))
#define ORDER_OF_SIDE (IS_RIGHT(side) ? N : M)
#define TRIANGLE(a, n, is_unit) ((Triangle){SHAPED(a, n, n), IS_LOWER(uplo), is_unit})
#define SIDED_TRIANGLE flipped_if(IS_RIGHT(side) != IS_TRANSPOSED(trans), TRIANGLE(a, ORDER_OF_SIDE, IS_UNIT(diag)))
#define FACTOR(a) matrix(a, N, K, VALUE(ld##a), BY_ROWS != IS_TRANSPOSED(trans))

// c = alpha (a b' + b a') + beta c, in one triangle.
SPECIALISED void add_symmetrised(REAL alpha, Matrix a, Matrix b, REAL beta, Triangle c) {
  PRODUCT(full, a, transposed(b));
  EACH_ENTRY(full, i, j) if (stores(c, i, j)) AT(c.of, i, j) = alpha * (AT(full, i, j) + AT(full, j, i)) + scaled(beta, AT(c.of, i, j));
}

SPECIALISED void multiply_by_triangle(REAL alpha, Triangle t, Matrix b) {
  FILLED(full, b.rows, b.rows, of_triangle(t, i, j));
  PRODUCT(result, full, b);
  EACH_ENTRY(b, i, j) AT(b, i, j) = scaled(alpha, AT(result, i, j));
}

ROUTINE(symm, (ORDER_PARAMETER FLAG side, FLAG uplo, INT m, INT n, SCALAR alpha, LAID_OUT(a), LAID_OUT(b), SCALAR beta, LAID_OUT(c)),
        FILLED(full, ORDER_OF_SIDE, ORDER_OF_SIDE, of_symmetric(TRIANGLE(a, ORDER_OF_SIDE, false), i, j));
        add_product(ALPHA, full, SIDED(b), BETA, SIDED(c)))
ROUTINE(syrk, (ORDER_PARAMETER FLAG uplo, FLAG trans, INT n, INT k, SCALAR alpha, LAID_OUT(a), SCALAR beta, LAID_OUT(c)),
        add_symmetrised(ALPHA / 2, FACTOR(a), FACTOR(a), BETA, TRIANGLE(c, N, false)))
ROUTINE(syr2k, (ORDER_PARAMETER FLAG uplo, FLAG trans, INT n, INT k, SCALAR alpha, LAID_OUT(a), LAID_OUT(b), SCALAR beta, LAID_OUT(c)),
        add_symmetrised(ALPHA, FACTOR(a), FACTOR(b), BETA, TRIANGLE(c, N, false)))
ROUTINE(trmm, (ORDER_PARAMETER FLAG side, FLAG uplo, FLAG trans, FLAG diag, INT m, INT n, SCALAR alpha, LAID_OUT(a), LAID_OUT(b)),
        multiply_by_triangle(ALPHA, SIDED_TRIANGLE, SIDED(b)))
ROUTINE(trsm, (ORDER_PARAMETER FLAG side, FLAG uplo, FLAG trans, FLAG diag, INT m, INT n, SCALAR alpha, LAID_OUT(a), LAID_OUT(b)),
        EACH_ENTRY(SHAPED(b, M, N), i, j) AT(SHAPED(b, M, N), i, j) = scaled(ALPHA, AT(SHAPED(b, M, N), i, j));
        solve_with(SIDED_TRIANGLE, SIDED(b)))
