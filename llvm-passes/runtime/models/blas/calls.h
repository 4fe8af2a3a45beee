// The library's routines, and calls of them on views. A derivative uses the spelling of the call that it is for.

#define INT IN(int)
#define I(value) PASS(int, value)
#define R(value) PASS(REAL, value)

REAL BLAS(dot)(INT, const REAL *, INT, const REAL *, INT);
REAL BLAS(nrm2)(INT, const REAL *, INT);
void BLAS(axpy)(INT, IN(REAL), const REAL *, INT, REAL *, INT);
void BLAS(scal)(INT, IN(REAL), REAL *, INT);
void BLAS(gemv)(ORDER_PARAMETER FLAG, INT, INT, IN(REAL), const REAL *, INT, const REAL *, INT, IN(REAL), REAL *,
                INT LENGTHS(size_t));
void BLAS(ger)(ORDER_PARAMETER INT, INT, IN(REAL), const REAL *, INT, const REAL *, INT, REAL *, INT);
void BLAS(gemm)(ORDER_PARAMETER FLAG, FLAG, INT, INT, INT, IN(REAL), const REAL *, INT, const REAL *, INT, IN(REAL),
                REAL *, INT LENGTHS(size_t, size_t));
typedef void Triangular(ORDER_PARAMETER FLAG, FLAG, FLAG, FLAG, INT, INT, IN(REAL), const REAL *, INT, REAL *,
                        INT LENGTHS(size_t, size_t, size_t, size_t));
Triangular BLAS(trmm), BLAS(trsm);

STATUS LAPACK(getrf)(ORDER_PARAMETER INT, INT, REAL *, INT, int *STATUS_PARAMETER);
STATUS LAPACK(potrf)(ORDER_PARAMETER IN(char), INT, REAL *, INT STATUS_PARAMETER LENGTHS(size_t));
STATUS LAPACK(getrs)(ORDER_PARAMETER IN(char), INT, INT, const REAL *, INT, const int *, REAL *,
                     INT STATUS_PARAMETER LENGTHS(size_t));
STATUS LAPACK(potrs)(ORDER_PARAMETER IN(char), INT, INT, const REAL *, INT, REAL *, INT STATUS_PARAMETER LENGTHS(size_t));

SPECIALISED bool is_letter(char flag, char capital) { return (flag & ~0x20) == capital; }

static REAL dot(Vector x, Vector y) { return BLAS(dot)(I(x.length), x.at, I(x.step), y.at, I(y.step)); }

// y += factor x
static void add(REAL factor, Vector x, Vector y) { BLAS(axpy)(I(x.length), R(factor), x.at, I(x.step), y.at, I(y.step)); }

// y = alpha a x + beta y
static void apply(REAL alpha, Matrix a, Vector x, REAL beta, Vector y) {
  Matrix stored = by_columns(a);
  BLAS(gemv)(ORDER(false) TRANSPOSE_FLAG(a.by_rows), I(stored.rows), I(stored.columns), R(alpha), a.at, I(a.lead), x.at,
             I(x.step), R(beta), y.at, I(y.step) LENGTHS(1));
}

// a += factor x y'
static void add_outer(REAL factor, Vector x, Vector y, Matrix a) {
  if (a.by_rows) return add_outer(factor, y, x, transposed(a));
  BLAS(ger)(ORDER(false) I(a.rows), I(a.columns), R(factor), x.at, I(x.step), y.at, I(y.step), a.at, I(a.lead));
}

// c = alpha a b + beta c
static void multiply(REAL alpha, Matrix a, Matrix b, REAL beta, Matrix c) {
  if (c.by_rows) return multiply(alpha, transposed(b), transposed(a), beta, transposed(c));
  BLAS(gemm)(ORDER(false) TRANSPOSE_FLAG(a.by_rows), TRANSPOSE_FLAG(b.by_rows), I(c.rows), I(c.columns), I(a.columns),
             R(alpha), a.at, I(a.lead), b.at, I(b.lead), R(beta), c.at, I(c.lead) LENGTHS(1, 1));
}

// Part of a square matrix. The diagonal of a unit triangle is ones, and is not stored.
typedef struct {
  Matrix of;
  bool is_lower, is_unit;
} Triangle;

static inline Triangle flipped(Triangle t) { return (Triangle){transposed(t.of), !t.is_lower, t.is_unit}; }

static inline bool stores(Triangle t, int row, int column) {
  return row == column ? !t.is_unit : (row > column) == t.is_lower;
}

static void call_triangular(Triangular *routine, Triangle t, Matrix x) {
  Matrix stored = by_columns(x);
  if (x.by_rows) t = flipped(t);
  routine(ORDER(false) SIDE_FLAG(x.by_rows), TRIANGLE_FLAG(t.is_lower != t.of.by_rows), TRANSPOSE_FLAG(t.of.by_rows),
          DIAGONAL_FLAG(t.is_unit), I(stored.rows), I(stored.columns), R(1), t.of.at, I(t.of.lead), x.at,
          I(x.lead) LENGTHS(1, 1, 1, 1));
}

// x = t x, x = x t, and the same with the inverse of t.
static inline void times_left(Triangle t, Matrix x) { call_triangular(BLAS(trmm), t, x); }
static inline void times_right(Matrix x, Triangle t) { times_left(flipped(t), transposed(x)); }
static inline void divide_left(Triangle t, Matrix x) { call_triangular(BLAS(trsm), t, x); }
static inline void divide_right(Matrix x, Triangle t) { divide_left(flipped(t), transposed(x)); }

static inline Vector column_of(Matrix a, int column) { return (Vector){entry(a, 0, column), a.rows, a.by_rows ? a.lead : 1}; }

// b += factor a
static void add_matrix(REAL factor, Matrix a, Matrix b) {
  if (b.by_rows) a = transposed(a), b = transposed(b);
  for (int j = 0; j < b.columns; j++) add(factor, column_of(a, j), column_of(b, j));
}
