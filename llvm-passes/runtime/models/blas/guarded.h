// Products of data and derivatives, in which a zero derivative gives zero whatever it meets, as it does in code that
// is differentiated line by line. The library does the work unless the data may hold a NaN or an infinity.

static inline REAL *element(Vector x, ptrdiff_t i) { return x.at + (x.step < 0 ? i + 1 - x.length : i) * x.step; }
static inline bool is_finite(REAL x) { return __builtin_isfinite(x); }

static bool all_finite(Matrix a) {
  bool finite = true;
  a = by_columns(a);
  if (a.rows == 1) {
    for (ptrdiff_t j = 0; j < a.columns; j++) finite &= is_finite(a.at[j * a.lead]);
  } else {
    for (ptrdiff_t j = 0; j < a.columns; j++)
      for (ptrdiff_t i = 0; i < a.rows; i++) finite &= is_finite(a.at[j * a.lead + i]);
  }
  return finite;
}

static bool has_zero(Vector x) {
  for (int i = 0; i < x.length; i++)
    if (*element(x, i) == 0) return true;
  return false;
}

static REAL dot_by_loop(Vector data, Vector derivative) {
  REAL sum = 0;
  for (int i = 0; i < data.length; i++)
    if (*element(derivative, i) != 0) sum += *element(data, i) * *element(derivative, i);
  return sum;
}

static REAL guarded_dot(Vector data, Vector derivative) {
  REAL sum = dot(data, derivative);
  return sum == sum ? sum : dot_by_loop(data, derivative);
}

// y += factor derivative
static void guarded_add(REAL factor, Vector derivative, Vector y) {
  if (is_finite(factor)) return add(factor, derivative, y);
  for (int i = 0; i < y.length; i++)
    if (*element(derivative, i) != 0) *element(y, i) += factor * *element(derivative, i);
}

// y += derivative data
static void add_unless_zero(REAL derivative, Vector data, Vector y) {
  if (derivative != 0) add(derivative, data, y);
}

// y += alpha data derivative. To look through the matrix would cost as much as the product, so the result is looked at.
static void guarded_apply(REAL alpha, Matrix data, Vector derivative, Vector y) {
  if (!has_zero(derivative)) return apply(alpha, data, derivative, 1, y);
  enum { MOST_ON_STACK = 512 };
  REAL nearby[MOST_ON_STACK];
  Vector product = vector(y.length > MOST_ON_STACK ? allocate_or_stop(y.length * sizeof(REAL)) : nearby, y.length, 1);
  memset(product.at, 0, y.length * sizeof(REAL));
  apply(1, data, derivative, 1, product);
  for (int i = 0; i < y.length; i++)
    if (product.at[i] != product.at[i]) product.at[i] = dot_by_loop(column_of(transposed(data), i), derivative);
  guarded_add(alpha, product, y);
  if (product.at != nearby) free(product.at);
}

// y += alpha derivative data
static void guarded_apply_derivative(REAL alpha, Matrix derivative, Vector data, Vector y) {
  if (is_finite(alpha) && all_finite(as_row(data))) return apply(alpha, derivative, data, 1, y);
  for (int i = 0; i < y.length; i++) {
    REAL sum = dot_by_loop(data, column_of(transposed(derivative), i));
    if (sum != 0) *element(y, i) += alpha * sum;
  }
}

// a += alpha derivative data'
static void guarded_add_outer(REAL alpha, Vector derivative, Vector data, Matrix a) {
  if (is_finite(alpha) && all_finite(as_row(data))) return add_outer(alpha, derivative, data, a);
  for (int j = 0; j < a.columns; j++) guarded_add(alpha * *element(data, j), derivative, column_of(a, j));
}

// c += alpha data derivative
static void guarded_multiply(REAL alpha, Matrix data, Matrix derivative, Matrix c) {
  if (is_finite(alpha) && all_finite(data)) return multiply(alpha, data, derivative, 1, c);
  for (int j = 0; j < c.columns && data.columns > 0; j++) guarded_apply(alpha, data, column_of(derivative, j), column_of(c, j));
}

// c += alpha derivative data
static void guarded_multiply_derivative(REAL alpha, Matrix derivative, Matrix data, Matrix c) {
  guarded_multiply(alpha, transposed(data), transposed(derivative), transposed(c));
}

// The sum of the products of their entries.
static REAL guarded_dot_matrices(Matrix data, Matrix derivative) {
  if (derivative.by_rows) data = transposed(data), derivative = transposed(derivative);
  REAL sum = 0;
  for (int j = 0; j < derivative.columns; j++) sum += guarded_dot(column_of(data, j), column_of(derivative, j));
  return sum;
}
