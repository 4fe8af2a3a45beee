// LAPACK's routines. Each row has a name, its parameters, and what gives its status. One that takes work space also has
// those parameters, and its answer to a query about them.

#define LETTER IN(char)
#define WORK REAL *work, INT lwork
#define IS_QUERY (VALUE(lwork) == -1)
#define ASK(size) (*work = (REAL)(size))
#define COUNT VALUE(nrhs)
#define LDA VALUE(lda)
#define SQUARE SHAPED(a, N, N)
#define SIDES SHAPED(b, N, COUNT)
#define IS(flag, letter) is_letter(VALUE(flag), letter)
#define HALF(a, is_unit) ((Triangle){SHAPED(a, N, N), IS(uplo, 'L'), is_unit})

WORKLESS(getrf, (INT m, INT n, LAID_OUT(a), int *pivots), factor_lu(BY_ROWS, M, N, a, LDA, pivots))
WORKLESS(getrs, (LETTER trans, INT n, INT nrhs, LAID_OUT(a), int *pivots, LAID_OUT(b)),
         solve(BY_ROWS, true, VALUE(trans), N, COUNT, a, LDA, pivots, b, VALUE(ldb)))
WORKLESS(gesv, (INT n, INT nrhs, LAID_OUT(a), int *pivots, LAID_OUT(b)), factor_and_solve(BY_ROWS, true, 'N', N, COUNT, a, LDA, pivots, b, VALUE(ldb)))
WORKING(getri, (INT n, LAID_OUT(a), int *pivots), (WORK), ASK(64 * N + 1), invert(SQUARE, true, 'N', pivots))

WORKLESS(potrf, (LETTER uplo, INT n, LAID_OUT(a)), factor_cholesky(BY_ROWS, VALUE(uplo), N, a, LDA))
WORKLESS(potrs, (LETTER uplo, INT n, INT nrhs, LAID_OUT(a), LAID_OUT(b)), solve(BY_ROWS, false, VALUE(uplo), N, COUNT, a, LDA, NULL, b, VALUE(ldb)))
WORKLESS(posv, (LETTER uplo, INT n, INT nrhs, LAID_OUT(a), LAID_OUT(b)),
         factor_and_solve(BY_ROWS, false, VALUE(uplo), N, COUNT, a, LDA, NULL, b, VALUE(ldb)))
WORKLESS(potri, (LETTER uplo, INT n, LAID_OUT(a)), invert(SQUARE, false, VALUE(uplo), NULL))

WORKLESS(trtrs, (LETTER uplo, LETTER trans, LETTER diag, INT n, INT nrhs, LAID_OUT(a), LAID_OUT(b)),
         solve_unless_singular(flipped_if(!IS(trans, 'N'), HALF(a, IS(diag, 'U'))), SIDES))
WORKLESS(trtri, (LETTER uplo, LETTER diag, INT n, LAID_OUT(a)), invert_triangle(HALF(a, IS(diag, 'U'))))
WORKLESS(gtsv, (INT n, INT nrhs, REAL *below, REAL *diagonal, REAL *above, LAID_OUT(b)), solve_tridiagonal(below, diagonal, above, SIDES))
WORKLESS(ptsv, (INT n, INT nrhs, REAL *diagonal, REAL *beside, LAID_OUT(b)), solve_definite_tridiagonal(diagonal, beside, SIDES))
WORKLESS(gbsv, (INT n, INT kl, INT ku, INT nrhs, LAID_OUT(a), int *pivots, LAID_OUT(b)),
         solve_banded(SHAPED(a, 2 * VALUE(kl) + VALUE(ku) + 1, N), VALUE(kl), VALUE(ku), pivots, SIDES))

WORKING(geqrf, (INT m, INT n, LAID_OUT(a), REAL *tau), (WORK), ASK(64 * N + 1), factor_qr(SHAPED(a, M, N), tau, false))
WORKING(gelqf, (INT m, INT n, LAID_OUT(a), REAL *tau), (WORK), ASK(64 * M + 1), factor_qr(transposed(SHAPED(a, M, N)), tau, false))
WORKING(orgqr, (INT m, INT n, INT k, LAID_OUT(a), REAL *tau), (WORK), ASK(64 * N + 1), form_q(SHAPED(a, M, N), K, tau))
WORKING(orglq, (INT m, INT n, INT k, LAID_OUT(a), REAL *tau), (WORK), ASK(64 * M + 1), form_q(transposed(SHAPED(a, M, N)), K, tau))
WORKING(ormqr, (LETTER side, LETTER trans, INT m, INT n, INT k, LAID_OUT(a), REAL *tau, LAID_OUT(c)), (WORK), ASK(64 * (M + N) + 1),
        apply_q(SHAPED(a, IS(side, 'R') ? N : M, K), K, tau, IS(side, 'R') == IS(trans, 'N'), turned_if(IS(side, 'R'), SHAPED(c, M, N))))
WORKING(gels, (LETTER trans, INT m, INT n, INT nrhs, LAID_OUT(a), LAID_OUT(b)), (WORK), ASK(65 * (M + N + COUNT) + 1),
        least_squares(SHAPED(a, M, N), !IS(trans, 'N'), SHAPED(b, at_least(M, N), COUNT)))

#define SYMMETRIC_PROBLEM (LETTER jobz, LETTER uplo, INT n, LAID_OUT(a), REAL *w)
#define GENERALISED_PROBLEM (INT type, LETTER jobz, LETTER uplo, INT n, LAID_OUT(a), LAID_OUT(b), REAL *w)
#define GENERALISED(kind) generalised_eigenvalues(kind, VALUE(type), IS(jobz, 'V'), HALF(a, false), HALF(b, false), w)
#define SINGULAR_PROBLEM INT m, INT n, LAID_OUT(a), REAL *s, LAID_OUT(u), LAID_OUT(vt)
#define SINGULAR_OPERANDS SHAPED(a, M, N), s, SHAPED(u, M, M), SHAPED(vt, N, N)
#define BOTH_WORKS (WORK, int *iwork, INT liwork)
#define ASK_FOR_BOTH (ASK(work_for(SYEVD, N, N)), set_integer(iwork, 0, 5 * N + 3))

WORKING(syev, SYMMETRIC_PROBLEM, (WORK), ASK(work_for(SYEV, N, N)), eigenvalues(SYEV, IS(jobz, 'V'), HALF(a, false), w))
WORKING(sygv, GENERALISED_PROBLEM, (WORK), ASK(work_for(SYEV, N, N)), GENERALISED(SYEV))
WORKING(gesdd, (LETTER jobz, SINGULAR_PROBLEM), (WORK, int *iwork), ASK(work_for(GESDD, M, N)), singular_values_by_halves(VALUE(jobz), SINGULAR_OPERANDS))

#define GESVD_PROBLEM LETTER jobu, LETTER jobvt, SINGULAR_PROBLEM
#define GESVD_STATUS singular_values(GESVD, VALUE(jobu), VALUE(jobvt), SINGULAR_OPERANDS)
#if IS_CBLAS
// Here LAPACKE's plain routine has a last parameter too, which holds something only after a failure.
int MODEL(LAPACK(gesvd))(int order, GESVD_PROBLEM, REAL *unconverged) { return GESVD_STATUS; }
int MODEL(LAPACK_WORK(gesvd))(int order, GESVD_PROBLEM, WORK) { return IS_QUERY ? (ASK(work_for(GESVD, M, N)), 0) : GESVD_STATUS; }
#else
WORKING(gesvd, (GESVD_PROBLEM), (WORK), ASK(work_for(GESVD, M, N)), GESVD_STATUS)
#endif

#undef IS_QUERY
#define IS_QUERY (VALUE(lwork) == -1 || VALUE(liwork) == -1)
WORKING(syevd, SYMMETRIC_PROBLEM, BOTH_WORKS, ASK_FOR_BOTH, eigenvalues(SYEVD, IS(jobz, 'V'), HALF(a, false), w))
WORKING(sygvd, GENERALISED_PROBLEM, BOTH_WORKS, ASK_FOR_BOTH, GENERALISED(SYEVD))
