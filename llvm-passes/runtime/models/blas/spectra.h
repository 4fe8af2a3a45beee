// Eigenvalues and singular values. The library gives the decomposition, which is taken as a constant. Ordinary code
// then applies to the matrix the linear map that gives the tangents, and only the derivatives of its results are kept.

typedef enum { SYEV, SYEVD, GESVD, GESDD } Decomposition;

#define OWN_WORKING(name) LIBRARY(LAPACK_WORK(name))
#define WORK REAL *work, WORD
STATUS OWN_WORKING(syev)(ORDER_PARAMETER IN(char), IN(char), WORD, REAL *, WORD, REAL *, WORK STATUS_PARAMETER LENGTHS(size_t, size_t));
STATUS OWN_WORKING(syevd)(ORDER_PARAMETER IN(char), IN(char), WORD, REAL *, WORD, REAL *, WORK, long *, WORD STATUS_PARAMETER LENGTHS(size_t, size_t));
STATUS OWN_WORKING(gesvd)(ORDER_PARAMETER IN(char), IN(char), WORD, WORD, REAL *, WORD, REAL *, REAL *, WORD, REAL *, WORD,
                          WORK STATUS_PARAMETER LENGTHS(size_t, size_t));
STATUS OWN_WORKING(gesdd)(ORDER_PARAMETER IN(char), WORD, WORD, REAL *, WORD, REAL *, REAL *, WORD, REAL *, WORD, WORK,
                          long *STATUS_PARAMETER LENGTHS(size_t));
#undef WORK

// More than LAPACK needs.
SPECIALISED long work_for(Decomposition kind, long m, long n) {
  long least = m < n ? m : n;
  return 1 + 70 * (m + n) + (kind == SYEV ? 0 : kind == SYEVD ? 2 * n * n : 5 * least * least);
}

// `a` is packed by columns. `out` gets the values, then the left vectors, and then the right ones as rows.
// The flags are a triangle, or the jobs for the two sides.
#define DECOMPOSITION Decomposition kind, int first, int second, int m, int n
ROLES(LAPACK(decompose), "plain plain plain plain plain" READS " writes:" TEXT(REAL) " bytes; repeatable constant")

int RULED(LAPACK(decompose))(DECOMPOSITION, const REAL *a, size_t a_bytes, REAL *out, size_t out_bytes) {
  long k = lesser(m, n), size = work_for(kind, m, n), right_rows = second == 'A' ? n : k;
  REAL *left = out + k, *right = left + m * (first == 'A' ? m : k), *work = allocate_or_stop(size * sizeof(REAL) + a_bytes);
  REAL *copy = memcpy(kind <= SYEVD ? left : work + size, a, a_bytes);
  long *integers = allocate_or_stop((8 * k + 3) * sizeof(long));
#define SYMMETRIC_PART ORDER(false) PASS(char, 'V'), PASS(char, first), I(n), copy, I(n), out, work, I(size)
#define SINGULAR_PART I(m), I(n), copy, I(m), out, left, I(m), right, I(right_rows), work, I(size)
  int status = kind == SYEV    ? WITH_FLAGS_AND_STATUS(OWN_WORKING(syev), SYMMETRIC_PART)
               : kind == SYEVD ? WITH_FLAGS_AND_STATUS(OWN_WORKING(syevd), SYMMETRIC_PART, integers, I(8 * k + 3))
               : kind == GESVD ? WITH_FLAGS_AND_STATUS(OWN_WORKING(gesvd), ORDER(false) PASS(char, first), PASS(char, second), SINGULAR_PART)
                               : WITH_FLAG_AND_STATUS(OWN_WORKING(gesdd), ORDER(false) PASS(char, first), SINGULAR_PART, integers);
  return free(work), free(integers), status;
}

#define PARAMETERS DECOMPOSITION, const REAL *a, REAL *da, size_t a_bytes, REAL *out, REAL *dout, size_t out_bytes
#define DECOMPOSED CALL_RULED(LAPACK(decompose))(kind, first, second, m, n, a, a_bytes, out, out_bytes)
int TANGENT(LAPACK(decompose))(Tape *tape, PARAMETERS) { return dout ? memset(dout, 0, out_bytes) : 0, DECOMPOSED; }
int AUGMENTED(LAPACK(decompose))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) { return DECOMPOSED; }
void REVERSE(LAPACK(decompose))(Tape *tape, void *record, PARAMETERS) { if (dout) memset(dout, 0, out_bytes); }
#undef PARAMETERS

// Zeroes an array, and leaves its derivatives. It has no form in loops, so a second derivative is refused.
ROLES(LAPACK(keep_derivatives), UPDATES "; repeatable")
void RULED(LAPACK(keep_derivatives))(REAL *x, size_t bytes) { memset(x, 0, bytes); }
void TANGENT(LAPACK(keep_derivatives))(Tape *tape, REAL *x, REAL *dx, size_t bytes) { memset(x, 0, bytes); }
void AUGMENTED(LAPACK(keep_derivatives))(Tape *tape, void **record, uint64_t lasting, REAL *x, REAL *dx, size_t bytes) { memset(x, 0, bytes); }
void REVERSE(LAPACK(keep_derivatives))(Tape *tape, void *record, REAL *x, REAL *dx, size_t bytes) {}

// Gives `out` the values of one matrix and the derivatives of a temporary one.
SPECIALISED void give(Matrix out, Matrix values, Matrix change) {
  CALL_RULED(LAPACK(keep_derivatives))(change.at, packed_bytes(change));
  EACH_ENTRY(out, i, j) AT(out, i, j) = AT(values, i, j) + AT(change, i, j);
}

// A value changes as the diagonal of u' a v does.
SPECIALISED void give_values(REAL *out, Matrix values, Matrix u, Matrix av) {
  FILLED(change, av.columns, 1, 0);
  EACH_ENTRY(av, i, j) AT(change, j, 0) += AT(u, i, j) * AT(av, i, j);
  give(shadow_of(change, out), values, change);
}

SPECIALISED int eigenvalues(Decomposition kind, bool has_vectors, Triangle a, REAL *out) {
  int n = a.of.rows;
  if (!n) return 0;
  FILLED(full, n, n, of_symmetric(a, i, j));
  TEMPORARY(found, n, n + 1);
  int status = CALL_RULED(LAPACK(decompose))(kind, a.is_lower ? 'L' : 'U', 0, n, n, full.at, packed_bytes(full), found.at, packed_bytes(found));
  Matrix v = block(found, 0, 1, n, n);
  PRODUCT(av, full, v);
  give_values(out, found, v, av);
  if (!has_vectors) return status;
  PRODUCT(mixing, transposed(v), av);
  EACH_ENTRY(mixing, i, j) AT(mixing, i, j) = i == j ? 0 : AT(mixing, i, j) / (AT(found, j, 0) - AT(found, i, 0));
  FILLED(change, n, n, 0);
  add_product(1, v, mixing, 1, change);
  give(a.of, v, change);
  return status;
}

// The generalised problem a x = w b x, by way of b's Cholesky factor.
SPECIALISED int generalised_eigenvalues(Decomposition kind, int type, bool has_vectors, Triangle a, Triangle b, REAL *out) {
  __adjoin_refuse_if(type != 1, "sygv has a derivative only for its first type of problem");
  int n = a.of.rows, status = factor_cholesky(b.of.by_rows, b.is_lower ? 'L' : 'U', n, b.of.at, b.of.lead);
  if (status) return n + status;
  Triangle l = flipped_if(!b.is_lower, b);
  FILLED(reduced, n, n, of_symmetric(a, i, j));
  solve_with(l, reduced), solve_with(l, transposed(reduced));
  status = eigenvalues(kind, has_vectors, (Triangle){reduced, a.is_lower, false}, out);
  if (!has_vectors) return status;
  solve_with(flipped(l), reduced);
  EACH_ENTRY(reduced, i, j) AT(a.of, i, j) = AT(reduced, i, j);
  return status;
}

// The left vectors u, of which `out` wants so many, from p = u' a v. The right ones are those of the transpose.
SPECIALISED void give_vectors(Matrix out, Matrix u, Matrix av, Matrix p, const REAL *s) {
  int k = p.rows, m = u.rows;
  FILLED(change, m, out.columns, j < k && m > k ? AT(av, i, j) / s[j] : 0);
  FILLED(mixing, k, k, i == j ? 0 : (AT(p, i, j) * s[j] + s[i] * AT(p, j, i)) / ((s[j] - s[i]) * (s[j] + s[i])));
  if (m > k) EACH_ENTRY(mixing, i, j) AT(mixing, i, j) -= AT(p, i, j) / s[j];
  add_product(1, block(u, 0, 0, m, k), mixing, 1, block(change, 0, 0, m, k));
  // One more vector is fixed by the others. Several may turn among themselves in any way.
  if (out.columns > k) {
    FILLED(weights, k, out.columns - k, 0);
    add_product(1, transposed(av), block(u, 0, k, m, out.columns - k), 1, weights);
    EACH_ENTRY(weights, i, j) AT(weights, i, j) /= weights.columns == 1 ? -s[i] : 0;
    add_product(1, block(u, 0, 0, m, k), weights, 1, block(change, 0, k, m, weights.columns));
  }
  give(out, u, change);
}

// Each job is LAPACK's: all the vectors, some, those over the matrix itself, or none.
SPECIALISED int singular_values(Decomposition kind, char left_job, char right_job, Matrix a, REAL *out, Matrix u_out, Matrix vt_out) {
  int m = a.rows, n = a.columns, k = lesser(m, n);
  if (!k) return 0;
  int lefts = is_letter(left_job, 'A') ? m : k, rights = is_letter(right_job, 'A') ? n : k;
  FILLED(full, m, n, AT(a, i, j));
  size_t bytes = (k + (size_t)m * lefts + (size_t)rights * n) * sizeof(REAL);
  __attribute__((cleanup(free_matrix))) Matrix found = matrix(allocate_or_stop(bytes), k, 1, k, false);
  int status = CALL_RULED(LAPACK(decompose))(kind, is_letter(left_job, 'A') ? 'A' : 'S', is_letter(right_job, 'A') ? 'A' : 'S', m, n,
                                             full.at, packed_bytes(full), found.at, bytes);
  Matrix u = matrix(found.at + k, m, lefts, m, false), v = matrix(u.at + (size_t)m * lefts, n, rights, rights, true);
  PRODUCT(av, full, block(v, 0, 0, n, k));
  give_values(out, found, u, av);
  if (is_letter(left_job, 'N') && is_letter(right_job, 'N')) return status;
  PRODUCT(p, transposed(block(u, 0, 0, m, k)), av);
  PRODUCT(au, transposed(full), block(u, 0, 0, m, k));
  if (!is_letter(left_job, 'N')) give_vectors(block(is_letter(left_job, 'O') ? a : u_out, 0, 0, m, lefts), u, av, p, found.at);
  if (!is_letter(right_job, 'N'))
    give_vectors(transposed(block(is_letter(right_job, 'O') ? a : vt_out, 0, 0, rights, n)), v, au, transposed(p), found.at);
  return status;
}

// gesdd has one job. With `O`, the taller side's vectors go over the matrix.
SPECIALISED int singular_values_by_halves(char job, Matrix a, REAL *out, Matrix u, Matrix vt) {
  bool is_over = is_letter(job, 'O');
  return singular_values(GESDD, is_over && a.rows < a.columns ? 'S' : job, is_over && a.rows >= a.columns ? 'S' : job, a, out, u, vt);
}
