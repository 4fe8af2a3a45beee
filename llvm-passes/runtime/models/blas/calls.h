// The library's routines, and calls of them on views. A derivative uses the spelling of the call that it is for.

#define INT IN(int)
// A library whose integers have 32 bits reads the low half of a word, so these suit one with 64 bits too.
#define WORD IN(long)
#define I(value) PASS(long, value)
#define OWN_BLAS(name) LIBRARY(BLAS(name))
#define OWN_LAPACK(name) LIBRARY(LAPACK(name))
#define EXPAND(...) __VA_ARGS__
#define R(value) PASS(REAL, value)

REAL OWN_BLAS(dot)(WORD, const REAL *, WORD, const REAL *, WORD);
REAL OWN_BLAS(nrm2)(WORD, const REAL *, WORD);
void OWN_BLAS(axpy)(WORD, IN(REAL), const REAL *, WORD, REAL *, WORD);
void OWN_BLAS(scal)(WORD, IN(REAL), REAL *, WORD);
void OWN_BLAS(gemv)(ORDER_PARAMETER FLAG, WORD, WORD, IN(REAL), const REAL *, WORD, const REAL *, WORD, IN(REAL), REAL *,
                WORD LENGTHS(size_t));
void OWN_BLAS(ger)(ORDER_PARAMETER WORD, WORD, IN(REAL), const REAL *, WORD, const REAL *, WORD, REAL *, WORD);
void OWN_BLAS(gemm)(ORDER_PARAMETER FLAG, FLAG, WORD, WORD, WORD, IN(REAL), const REAL *, WORD, const REAL *, WORD, IN(REAL),
                REAL *, WORD LENGTHS(size_t, size_t));
typedef void Triangular(ORDER_PARAMETER FLAG, FLAG, FLAG, FLAG, WORD, WORD, IN(REAL), const REAL *, WORD, REAL *,
                        WORD LENGTHS(size_t, size_t, size_t, size_t));
Triangular OWN_BLAS(trmm), OWN_BLAS(trsm);

STATUS OWN_LAPACK(getrf)(ORDER_PARAMETER WORD, WORD, REAL *, WORD, int *STATUS_PARAMETER);
STATUS OWN_LAPACK(potrf)(ORDER_PARAMETER IN(char), WORD, REAL *, WORD STATUS_PARAMETER LENGTHS(size_t));
STATUS OWN_LAPACK(getrs)(ORDER_PARAMETER IN(char), WORD, WORD, const REAL *, WORD, const int *, REAL *,
                     WORD STATUS_PARAMETER LENGTHS(size_t));
STATUS OWN_LAPACK(potrs)(ORDER_PARAMETER IN(char), WORD, WORD, const REAL *, WORD, REAL *, WORD STATUS_PARAMETER LENGTHS(size_t));

SPECIALISED bool is_letter(char flag, char capital) { return (flag & ~0x20) == capital; }

// How many ints one of LAPACK's integers takes. The smallest factorisation shows it, by its pivot.
ROLES(LAPACK(integer_width), "; repeatable")
WITHOUT_SWEEPS(LAPACK(integer_width))
int RULED(LAPACK(integer_width))(void) {
  static atomic_int known;
  int width = atomic_load_explicit(&known, memory_order_relaxed), pivot[2] = {0, -1};
  if (width) return width;
  WITH_STATUS(OWN_LAPACK(getrf), ORDER(false) I(1), I(1), &(REAL){1}, I(1), pivot);
  atomic_store_explicit(&known, width = pivot[1] ? 1 : 2, memory_order_relaxed);
  return width;
}

SPECIALISED size_t integer_width(void) { return CALL_RULED(LAPACK(integer_width))(); }
SPECIALISED size_t integer_bytes(int count) { return at_least(0, count) * integer_width() * sizeof(int); }
SPECIALISED int integer_at(const int *list, int place) { return list[place * integer_width()]; }

SPECIALISED void set_integer(int *list, int place, int value) {
  size_t width = integer_width();
  list[(place + 1) * width - 1] = value < 0 ? -1 : 0;
  list[place * width] = value;
}

static REAL dot(Vector x, Vector y) { return OWN_BLAS(dot)(I(x.length), x.at, I(x.step), y.at, I(y.step)); }

// y += factor x
static void add(REAL factor, Vector x, Vector y) { OWN_BLAS(axpy)(I(x.length), R(factor), x.at, I(x.step), y.at, I(y.step)); }

// y = alpha a x + beta y
static void apply(REAL alpha, Matrix a, Vector x, REAL beta, Vector y) {
  Matrix stored = by_columns(a);
  OWN_BLAS(gemv)(ORDER(false) TRANSPOSE_FLAG(a.by_rows), I(stored.rows), I(stored.columns), R(alpha), a.at, I(a.lead), x.at,
             I(x.step), R(beta), y.at, I(y.step) LENGTHS(1));
}

// a += factor x y'
static void add_outer(REAL factor, Vector x, Vector y, Matrix a) {
  if (a.by_rows) return add_outer(factor, y, x, transposed(a));
  OWN_BLAS(ger)(ORDER(false) I(a.rows), I(a.columns), R(factor), x.at, I(x.step), y.at, I(y.step), a.at, I(a.lead));
}

// c = alpha a b + beta c
static void multiply(REAL alpha, Matrix a, Matrix b, REAL beta, Matrix c) {
  if (c.by_rows) return multiply(alpha, transposed(b), transposed(a), beta, transposed(c));
  OWN_BLAS(gemm)(ORDER(false) TRANSPOSE_FLAG(a.by_rows), TRANSPOSE_FLAG(b.by_rows), I(c.rows), I(c.columns), I(a.columns),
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
static inline void times_left(Triangle t, Matrix x) { call_triangular(OWN_BLAS(trmm), t, x); }
static inline void times_right(Matrix x, Triangle t) { times_left(flipped(t), transposed(x)); }
static inline void divide_left(Triangle t, Matrix x) { call_triangular(OWN_BLAS(trsm), t, x); }
static inline void divide_right(Matrix x, Triangle t) { divide_left(flipped(t), transposed(x)); }

static inline Vector column_of(Matrix a, int column) { return (Vector){entry(a, 0, column), a.rows, a.by_rows ? a.lead : 1}; }

// b += factor a
static void add_matrix(REAL factor, Matrix a, Matrix b) {
  if (b.by_rows) a = transposed(a), b = transposed(b);
  for (int j = 0; j < b.columns; j++) add(factor, column_of(a, j), column_of(b, j));
}
