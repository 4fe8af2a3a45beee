// The BLAS's ways to store part of a matrix, and the loops of its second level over them.

typedef enum { FULL, BAND, PACKED } Packing;

// Column j has its entries from row j - above to row j + below, one after another. A matrix that is kept by rows is
// the transpose of such a one.
typedef struct {
  REAL *at;
  Packing packing;
  int rows, columns, below, above, lead;
  bool is_transposed, is_lower;
} Part;

SPECIALISED Part band(const REAL *at, int rows, int columns, int below, int above, int lead, bool by_rows) {
  return by_rows ? (Part){(REAL *)at, BAND, columns, rows, above, below, lead, true}
                 : (Part){(REAL *)at, BAND, rows, columns, below, above, lead, false};
}

SPECIALISED Part half(Packing packing, const REAL *at, int n, int width, int lead, bool is_lower, bool by_rows) {
  is_lower = is_lower != by_rows;
  return (Part){(REAL *)at, packing, n, n, is_lower ? width : 0, is_lower ? 0 : width, lead, by_rows, is_lower};
}

// Where row zero of a column would be.
SPECIALISED REAL *column(Part a, ptrdiff_t j) {
  if (a.packing == PACKED) return a.at + (a.is_lower ? j * (2 * a.rows - j - 1) / 2 : j * (j + 1) / 2);
  return a.at + j * a.lead + (a.packing == BAND ? a.above - j : 0);
}

#define ROWS_FROM(i, first, end) for (int i = (first), end_of_rows = (end); i < end_of_rows; i++)
#define FIRST_ROW(a, j) at_least(0, (j) - (a).above)
#define END_OF_ROWS(a, j) ((j) + 1 + lesser((a).rows - (j) - 1, (a).below))
#define EACH_ROW(a, i, j) ROWS_FROM(i, FIRST_ROW(a, j), END_OF_ROWS(a, j))
#define OFF_DIAGONAL(a, i, j) ROWS_FROM(i, (a).is_lower ? (j) + 1 : FIRST_ROW(a, j), (a).is_lower ? END_OF_ROWS(a, j) : (j))

// y = alpha a x + beta y, or the same with the transpose.
SPECIALISED void band_product(REAL alpha, Part a, bool turns, const REAL *at_x, int incx, REAL beta, REAL *at_y, int incy) {
  if (a.rows <= 0 || a.columns <= 0) return;
  turns = turns != a.is_transposed;
  Vector x = vector(at_x, turns ? a.rows : a.columns, incx), y = vector(at_y, turns ? a.columns : a.rows, incy);
  EACH(i, y.length) ITEM(y, i) = scaled(beta, ITEM(y, i));
  if (turns) EACH(j, a.columns) EACH_ROW(a, i, j) ITEM(y, j) += alpha * column(a, j)[i] * ITEM(x, i);
  else EACH(j, a.columns) EACH_ROW(a, i, j) ITEM(y, i) += alpha * ITEM(x, j) * column(a, j)[i];
}

SPECIALISED void symmetric_product(REAL alpha, Part a, Vector x, REAL beta, Vector y) {
  EACH(i, y.length) ITEM(y, i) = scaled(beta, ITEM(y, i));
  EACH(j, a.columns) {
    REAL own = alpha * ITEM(x, j), sum = column(a, j)[j] * ITEM(x, j);
    OFF_DIAGONAL(a, i, j) ITEM(y, i) += own * column(a, j)[i], sum += column(a, j)[i] * ITEM(x, i);
    ITEM(y, j) += alpha * sum;
  }
}

// a += alpha (x y' + y x')
SPECIALISED void symmetric_update(REAL alpha, Vector x, Vector y, Part a) {
  EACH(j, a.columns) EACH_ROW(a, i, j) column(a, j)[i] += ITEM(x, i) * (alpha * ITEM(y, j)) + ITEM(y, i) * (alpha * ITEM(x, j));
}

// x = a x, or with `solves` the same with the inverse.
SPECIALISED void triangular_step(bool solves, Part a, bool turns, bool is_unit, Vector x) {
  turns = turns != a.is_transposed;
  EACH(step, a.columns) {
    int j = (a.is_lower != turns) == solves ? step : a.columns - 1 - step;
    REAL diagonal = is_unit ? 1 : column(a, j)[j], own = ITEM(x, j), sum = 0;
    if (turns) {
      OFF_DIAGONAL(a, i, j) sum += column(a, j)[i] * ITEM(x, i);
      ITEM(x, j) = solves ? (own - sum) / diagonal : own * diagonal + sum;
    } else {
      ITEM(x, j) = solves ? own / diagonal : own * diagonal;
      REAL factor = solves ? -ITEM(x, j) : own;
      OFF_DIAGONAL(a, i, j) ITEM(x, i) += factor * column(a, j)[i];
    }
  }
}
