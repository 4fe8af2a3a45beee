// The matrix product of the crate `gemm`, whose own code is hundreds of kernels behind tables, with buffers in
// thread-local variables. See `src/prepare/faer.rs`.
#include "model.h"

// c = (adds ? keep * c : 0) + scale * a * b.
#define PRODUCT(T)                                                                                                     \
  void MODEL(rust_gemm_##T)(ptrdiff_t m, ptrdiff_t n, ptrdiff_t depth, T *c, ptrdiff_t c_column, ptrdiff_t c_row,      \
                            bool adds, const T *a, ptrdiff_t a_column, ptrdiff_t a_row, const T *b,                    \
                            ptrdiff_t b_column, ptrdiff_t b_row, T keep, T scale) {                                    \
    for (ptrdiff_t j = 0; j < n; j++)                                                                                  \
      for (ptrdiff_t i = 0; i < m; i++) {                                                                              \
        T sum = 0, *entry = c + i * c_row + j * c_column;                                                              \
        for (ptrdiff_t k = 0; k < depth; k++) sum += a[i * a_row + k * a_column] * b[k * b_row + j * b_column];        \
        *entry = adds ? keep * *entry + scale * sum : scale * sum;                                                     \
      }                                                                                                                \
  }
PRODUCT(float)
PRODUCT(double)
