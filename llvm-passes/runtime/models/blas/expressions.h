// Operations on whole matrices, in which the tables write their routines. Each is a ruled call or a loop.

#define BYTES(a) matrix_bytes((a).rows, (a).columns, (a).lead, (a).by_rows)
#define OPERAND(a) (a).at, BYTES(a), (a).lead, (a).by_rows
#define EACH(i, count) for (int i = 0; i < (count); i++)
#define AT(a, i, j) (*entry(a, i, j))
#define ITEM(x, i) (*element(x, i))
#define ABS __builtin_elementwise_abs
#define ROOT __builtin_elementwise_sqrt

SPECIALISED void free_matrix(Matrix *a) { free(a->at); }

// Declares a matrix by columns, which lasts until the end of its block. FILLED gives entry i, j a value.
#define TEMPORARY(name, rows, columns)                                                                                 \
  __attribute__((cleanup(free_matrix))) Matrix name = temporary_like(matrix(NULL, rows, columns, 1, false))
#define FILLED(name, rows, columns, value)                                                                             \
  TEMPORARY(name, rows, columns);                                                                                      \
  EACH_ENTRY(name, i, j) AT(name, i, j) = (value)
#define PRODUCT(name, a, b)                                                                                            \
  FILLED(name, (a).rows, (b).columns, 0);                                                                              \
  add_product(1, a, b, 1, name)

// c = alpha a b + beta c
SPECIALISED void add_product(REAL alpha, Matrix a, Matrix b, REAL beta, Matrix c) {
  CALL_RULED(BLAS(gemm))(c.rows, c.columns, a.columns, alpha, OPERAND(a), OPERAND(b), beta, OPERAND(c));
}

// x = inverse(t) x
SPECIALISED void solve_with(Triangle t, Matrix x) {
  CALL_RULED(BLAS(trsm))(x.rows, x.columns, OPERAND(t.of), t.is_lower, t.is_unit, OPERAND(x));
}

SPECIALISED REAL of_triangle(Triangle t, int i, int j) { return stores(t, i, j) ? AT(t.of, i, j) : i == j; }
SPECIALISED REAL of_symmetric(Triangle t, int i, int j) { return stores(t, i, j) ? AT(t.of, i, j) : AT(t.of, j, i); }
SPECIALISED Matrix turned_if(bool turns, Matrix a) { return turns ? transposed(a) : a; }
SPECIALISED Triangle flipped_if(bool flips, Triangle t) { return flips ? flipped(t) : t; }
