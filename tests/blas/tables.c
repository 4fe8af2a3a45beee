// The routines that are written in tables, in each layout and with each of their flags. FORTRAN picks that spelling,
// and WIDE a library with 64-bit integers.
#include <stdint.h>
#include <string.h>

enum { N = 4, LEAD = 6, ALPHA = 0, BETA = 2, A = 4, B = A + 72, C = B + 72, D = C + 72, SIZE = D + 12 };

#ifndef FORTRAN
#define FORTRAN 0
#endif

#if WIDE
typedef int64_t Int;
#else
typedef int Int;
#endif

typedef struct {
  int routine, by_rows, flags;
} Case;

#define CALL(result, name, ...) ({ result name(); name(__VA_ARGS__); })
#if FORTRAN
#define I(value) &(Int){value}
#define S(place) v + place
#define LETTER(text, bit) &text[c->flags >> bit & 1]
#define FLAG(text, first, bit) LETTER(text, bit)
#define VALUE_OF(result, name, ...) CALL(result, name##_, __VA_ARGS__)
#define LEVEL1(name, ...) VALUE_OF(void, name, __VA_ARGS__)
#define BLAS(name, ...) LEVEL1(name, __VA_ARGS__, 1l, 1l, 1l, 1l)
#define LAPACK(name, ...) LEVEL1(name, __VA_ARGS__, &info, 1l, 1l, 1l)
#define WORK , work, I(1000)
#define WORK_AND(...) WORK, __VA_ARGS__
#define GESVD_WORK WORK
#else
#define I(value) (Int)(value)
#define S(place) v[place]
#define LETTER(text, bit) text[c->flags >> bit & 1]
#define FLAG(text, first, bit) first + (c->flags >> bit & 1) * (text[1] == 'C' ? 2 : 1)
#define VALUE_OF(result, name, ...) CALL(result, cblas_##name, __VA_ARGS__)
#define LEVEL1(name, ...) VALUE_OF(void, name, __VA_ARGS__)
#define BLAS(name, ...) LEVEL1(name, 102 - c->by_rows, __VA_ARGS__)
#define LAPACK(name, ...) CALL(int, LAPACKE_##name, 102 - c->by_rows, __VA_ARGS__)
#define WORK
#define WORK_AND(...)
#define GESVD_WORK , work
#endif

#define UPLO FLAG("UL", 121, 0)
#define TRANS FLAG("NT", 111, 1)
#define CONJUGATE(bit) FLAG("NC", 111, bit)
#define DIAG FLAG("NU", 131, 2)
#define SIDE FLAG("LR", 141, 3)
#define HALF LETTER("UL", 0)
#define MATRIX(place) v + place, I(LEAD)
#define X v + B, I(c->flags & 8 ? -2 : 1)
#define Y v + C, I(c->flags & 4 ? 3 : 1)
#define SIZES I(m), I(N)

static void clear(double *a) { memset(a, 0, 72 * sizeof *a); }

// The derivative of a second singular vector that is left free is NaN, so the matrices are at most one off square.
#define BLAS_ROUTINES(R)                                                                                               \
  R(LEVEL1(dswap, I(N), X, Y)) R(LEVEL1(daxpby, I(N), S(ALPHA), X, S(BETA), Y)) R(LEVEL1(drot, I(N), X, Y, S(ALPHA), S(BETA))) \
  R(LEVEL1(drotm, I(N), X, Y, (double[]){c->flags % 4 - 2, v[0], v[1], v[2], v[3]}))                                   \
  R(LEVEL1(drotg, v + A + c->flags, v + B + c->flags, v + C, v + D)) R(v[D] = VALUE_OF(double, dasum, I(N), Y))        \
  R(v[D] = v[C + VALUE_OF(Int, idamax, I(N), Y)])                                                                      \
  R(BLAS(dgbmv, TRANS, SIZES, I(1), I(2), S(ALPHA), MATRIX(A), X, S(BETA), Y)) R(BLAS(dger, SIZES, S(ALPHA), X, Y, MATRIX(A))) \
  R(BLAS(dsymv, UPLO, I(N), S(ALPHA), MATRIX(A), X, S(BETA), Y)) R(BLAS(dspmv, UPLO, I(N), S(ALPHA), v + A, X, S(BETA), Y)) \
  R(BLAS(dsbmv, UPLO, I(N), I(2), S(ALPHA), MATRIX(A), X, S(BETA), Y))                                                 \
  R(BLAS(dtrmv, UPLO, TRANS, DIAG, I(N), MATRIX(A), X)) R(BLAS(dtrsv, UPLO, TRANS, DIAG, I(N), MATRIX(A), X))          \
  R(BLAS(dtpmv, UPLO, TRANS, DIAG, I(N), v + A, X)) R(BLAS(dtpsv, UPLO, TRANS, DIAG, I(N), v + A, X))                  \
  R(BLAS(dtbmv, UPLO, TRANS, DIAG, I(N), I(2), MATRIX(A), X)) R(BLAS(dtbsv, UPLO, TRANS, DIAG, I(N), I(2), MATRIX(A), X)) \
  R(BLAS(dsyr, UPLO, I(N), S(ALPHA), X, MATRIX(A))) R(BLAS(dsyr2, UPLO, I(N), S(ALPHA), X, Y, MATRIX(A)))              \
  R(BLAS(dspr, UPLO, I(N), S(ALPHA), X, v + A)) R(BLAS(dspr2, UPLO, I(N), S(ALPHA), X, Y, v + A))                      \
  R(BLAS(dsymm, SIDE, UPLO, SIZES, S(ALPHA), MATRIX(A), MATRIX(B), S(BETA), MATRIX(C)))                                \
  R(BLAS(dsyrk, UPLO, TRANS, SIZES, S(ALPHA), MATRIX(A), S(BETA), MATRIX(C)))                                          \
  R(BLAS(dsyr2k, UPLO, TRANS, SIZES, S(ALPHA), MATRIX(A), MATRIX(B), S(BETA), MATRIX(C)))                              \
  R(BLAS(dtrmm, SIDE, UPLO, TRANS, DIAG, SIZES, S(ALPHA), MATRIX(A), MATRIX(B)))                                       \
  R(BLAS(dtrsm, SIDE, UPLO, TRANS, DIAG, SIZES, S(ALPHA), MATRIX(A), MATRIX(B)))

#if FORTRAN
#define DOT(name) *(double _Complex *)(v + D) = VALUE_OF(double _Complex, name, I(N), X, Y)
#else
#define DOT(name) LEVEL1(name##_sub, I(N), X, Y, v + D)
#endif

#define COMPLEX_ROUTINES(R)                                                                                            \
  R(LEVEL1(zcopy, I(N), X, Y)) R(LEVEL1(zswap, I(N), X, Y)) R(LEVEL1(zaxpy, I(N), v + ALPHA, X, Y))                    \
  R(LEVEL1(zscal, I(N), v + ALPHA, Y)) R(LEVEL1(zdscal, I(N), S(ALPHA), Y)) R(v[D] = VALUE_OF(double, dznrm2, I(N), Y)) \
  R(DOT(zdotu)) R(DOT(zdotc)) R(BLAS(zgemv, CONJUGATE(1), SIZES, v + ALPHA, MATRIX(A), X, v + BETA, Y))                \
  R(BLAS(zhemv, UPLO, I(N), v + ALPHA, MATRIX(A), X, v + BETA, Y))                                                     \
  R(BLAS(zgeru, SIZES, v + ALPHA, X, Y, MATRIX(A))) R(BLAS(zgerc, SIZES, v + ALPHA, X, Y, MATRIX(A)))                  \
  R(BLAS(zgemm, TRANS, CONJUGATE(0), SIZES, I(2), v + ALPHA, MATRIX(A), MATRIX(B), v + BETA, MATRIX(C)))               \
  R(BLAS(zhemm, SIDE, UPLO, SIZES, v + ALPHA, MATRIX(A), MATRIX(B), v + BETA, MATRIX(C)))                              \
  R(BLAS(zherk, UPLO, CONJUGATE(1), SIZES, S(ALPHA), MATRIX(A), S(BETA), MATRIX(C)))

#define LAPACK_ROUTINES(R)                                                                                             \
  R(LAPACK(dgesv, I(N), I(2), MATRIX(A), pivots, MATRIX(B)); v[D] = pivots[1]) R(LAPACK(dposv, HALF, I(N), I(2), MATRIX(C), MATRIX(B))) \
  R(LAPACK(dgetrf, I(N), I(N), MATRIX(A), pivots); LAPACK(dgetri, I(N), MATRIX(A), pivots WORK))                       \
  R(LAPACK(dpotri, HALF, I(N), MATRIX(C))) R(LAPACK(dtrtri, HALF, LETTER("NU", 2), I(N), MATRIX(C)))                   \
  R(LAPACK(dtrtrs, HALF, LETTER("NT", 1), LETTER("NU", 2), I(N), I(2), MATRIX(C), MATRIX(B)))                          \
  R(LAPACK(dgtsv, I(N), I(2), v + A + c->flags, v + A + 20 + c->flags, v + A + 40, MATRIX(B)))                         \
  R(for (int i = 0; i < N; i++) v[D + i] += 4; LAPACK(dptsv, I(N), I(2), v + D, v + A, MATRIX(B)))                     \
  R(LAPACK(dgbsv, I(N), I(1), I(2), I(2), v + A + c->flags, I(LEAD), pivots, MATRIX(B)))                               \
  R(LAPACK(dgeqrf, SIZES, MATRIX(A), v + D WORK)) R(LAPACK(dgelqf, SIZES, MATRIX(A), v + D WORK))                      \
  R(LAPACK(dorgqr, I(5), I(N), I(3), MATRIX(A), v + D WORK)) R(LAPACK(dorglq, I(N), I(5), I(3), MATRIX(A), v + D WORK)) \
  R(LAPACK(dormqr, LETTER("LR", 0), LETTER("NT", 1), SIZES, I(3), MATRIX(A), v + D, MATRIX(B) WORK))                   \
  R(LAPACK(dgels, LETTER("NT", 0), SIZES, I(2), MATRIX(A), MATRIX(B) WORK))                                            \
  R(LAPACK(dsyev, LETTER("NV", 1), HALF, I(N), MATRIX(A), v + D WORK); if (!(c->flags & 2)) clear(v + A))              \
  R(LAPACK(dsyevd, LETTER("VV", 1), HALF, I(N), MATRIX(A), v + D WORK_AND(integers, I(100))))                          \
  R(LAPACK(dsygv, I(1), LETTER("VV", 1), HALF, I(N), MATRIX(A), MATRIX(C), v + D WORK))                                \
  R(LAPACK(dgesvd, LETTER("SA", 0), LETTER("NS", 1), SIZES, MATRIX(A), v + D, MATRIX(B), MATRIX(C) GESVD_WORK); clear(v + A)) \
  R(LAPACK(dgesdd, LETTER("SA", 0), SIZES, MATRIX(A), v + D, MATRIX(B), MATRIX(C) WORK_AND(integers)); clear(v + A))

static void routine(const Case *c, double *v) {
  Int pivots[N], integers[100], info;
  double work[1000];
  int m = N - 1 + c->flags / 4 % 3;
#define AS_CASE(...) case __COUNTER__: __VA_ARGS__; break;
  switch (c->routine) { ROUTINES(AS_CASE) }
}
enum { ROUTINE_COUNT = __COUNTER__ };

#include "differences.h"

int main(void) {
  double at[SIZE];
  EACH(i) at[i] = sin(i * i + 1) + (i * i % 7 < 2 ? -0.2 : 0.2) * (fabs(sin(i * i + 1)) < 0.2 ? 3 : 0);
  // The last matrix is positive definite.
  for (int i = 0; i < N; i++) at[C + i * LEAD + i] += 5;
  int wrong = 0;
  for (int which = 0; which < ROUTINE_COUNT; which++)
    for (int variant = 0; variant < (FORTRAN ? 16 : 32); variant++)
      if (!is_right((Case){which, variant / 16, variant % 16}, at)) printf("wrong: routine %d, variant %d\n", which, variant), wrong++;
  printf("%d routines, %d wrong\n", ROUTINE_COUNT, wrong);
}
