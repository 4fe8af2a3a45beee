// LAPACK's reflections, banded solves and inverses. These leave the same factors behind as LAPACK does.

// c = (1 - tau v v') c from row k on, where v is 1 and then what is below the diagonal in column k of a.
SPECIALISED void reflect(Matrix a, int k, REAL tau, Matrix c) {
  EACH(j, c.columns) {
    REAL sum = AT(c, k, j);
    ROWS_FROM(i, k + 1, c.rows) sum += AT(a, i, k) * AT(c, i, j);
    sum *= tau, AT(c, k, j) -= sum;
    ROWS_FROM(i, k + 1, c.rows) AT(c, i, j) -= sum * AT(a, i, k);
  }
}

// As LAPACK does, it leaves a column alone that has only zeros below the diagonal. The factors jump if one of those
// moves, and the cube root gives that an infinite slope. A solve, whose answer is smooth, `always` reflects.
SPECIALISED int factor_qr(Matrix a, REAL *tau, bool always) {
  EACH(k, lesser(a.rows, a.columns)) {
    REAL first = AT(a, k, k), rest = 0;
    ROWS_FROM(i, k + 1, a.rows) rest += AT(a, i, k) * AT(a, i, k);
    if (rest == 0 && !(always && first != 0 && k + 1 < a.rows)) {
      tau[k] = 0;
      ROWS_FROM(i, k + 1, a.rows) tau[k] += (REAL)__builtin_cbrt(AT(a, i, k));
      AT(a, k, k) -= tau[k] * first;
    } else {
      REAL length = ROOT(first * first + rest), diagonal = __builtin_signbit(first) ? length : -length;
      tau[k] = (diagonal - first) / diagonal, AT(a, k, k) = diagonal;
      ROWS_FROM(i, k + 1, a.rows) AT(a, i, k) /= first - diagonal;
    }
    reflect(a, k, tau[k], block(a, 0, k + 1, a.rows, a.columns - k - 1));
  }
  return 0;
}

// c = q c, or q' c.
SPECIALISED int apply_q(Matrix a, int count, const REAL *tau, bool turns, Matrix c) {
  EACH(step, count) reflect(a, turns ? step : count - 1 - step, tau[turns ? step : count - 1 - step], c);
  return 0;
}

SPECIALISED int form_q(Matrix a, int count, const REAL *tau) {
  FILLED(q, a.rows, a.columns, i == j);
  apply_q(a, count, tau, false, q);
  EACH_ENTRY(a, i, j) AT(a, i, j) = AT(q, i, j);
  return 0;
}

// The first zero on the diagonal, counted from one.
SPECIALISED int first_zero(Triangle t) {
  EACH(i, t.is_unit ? 0 : t.of.rows) if (AT(t.of, i, i) == 0) return i + 1;
  return 0;
}

SPECIALISED int solve_unless_singular(Triangle t, Matrix b) {
  int status = first_zero(t);
  if (!status) solve_with(t, b);
  return status;
}

// With too few equations, it gives the shortest solution.
SPECIALISED int least_squares(Matrix a, bool turns, Matrix b) {
  if (a.rows < a.columns) a = transposed(a), turns = !turns;
  int n = a.columns, status = 0;
  TEMPORARY(tau, n, 1);
  factor_qr(a, tau.at, true);
  if (!turns) apply_q(a, n, tau.at, true, b);
  if ((status = solve_unless_singular(flipped_if(turns, upper(block(a, 0, 0, n, n))), block(b, 0, 0, n, b.columns)))) return status;
  if (turns || !n) EACH(j, b.columns) ROWS_FROM(i, n, b.rows) AT(b, i, j) = 0;
  return turns ? apply_q(a, n, tau.at, false, b) : 0;
}

SPECIALISED int invert_triangle(Triangle t) {
  FILLED(inverse, t.of.rows, t.of.rows, i == j);
  int status = solve_unless_singular(t, inverse);
  if (!status) EACH_ENTRY(inverse, i, j) if (stores(t, i, j)) AT(t.of, i, j) = AT(inverse, i, j);
  return status;
}

// From LU factors, or from one triangle of Cholesky's.
SPECIALISED int invert(Matrix a, bool is_lu, char flag, const int *pivots) {
  int status = first_zero(upper(a));
  if (status) return status;
  FILLED(inverse, a.rows, a.rows, i == j);
  solve(a.by_rows, is_lu, flag, a.rows, a.rows, a.at, a.lead, pivots, inverse.at, inverse.lead);
  Triangle written = {a, is_letter(flag, 'L'), false};
  EACH_ENTRY(a, i, j) if (is_lu || stores(written, i, j)) AT(a, i, j) = a.by_rows ? AT(inverse, j, i) : AT(inverse, i, j);
  return 0;
}

// After a swap, `below` holds the second diagonal above.
SPECIALISED int solve_tridiagonal(REAL *below, REAL *diagonal, REAL *above, Matrix b) {
  int n = b.rows;
  EACH(i, n - 1) {
    bool swaps = ABS(diagonal[i]) < ABS(below[i]), has_next = i + 2 < n;
    REAL pivot = swaps ? below[i] : diagonal[i], beside = swaps ? diagonal[i + 1] : above[i], next = has_next ? above[i + 1] : 0;
    if (pivot == 0) return i + 1;
    REAL factor = (swaps ? diagonal[i] : below[i]) / pivot;
    diagonal[i + 1] = (swaps ? above[i] : diagonal[i + 1]) - factor * beside, diagonal[i] = pivot, above[i] = beside;
    if (has_next) below[i] = swaps ? next : 0, above[i + 1] = swaps ? -factor * next : next;
    if (swaps) swap_row(b, i, i + 1);
    EACH(j, b.columns) AT(b, i + 1, j) -= factor * AT(b, i, j);
  }
  if (n > 0 && diagonal[n - 1] == 0) return n;
  EACH(j, b.columns) for (int i = n - 1; i >= 0; i--) {
    REAL known = (i + 1 < n ? above[i] * AT(b, i + 1, j) : 0) + (i + 2 < n ? below[i] * AT(b, i + 2, j) : 0);
    AT(b, i, j) = (AT(b, i, j) - known) / diagonal[i];
  }
  return 0;
}

SPECIALISED int solve_definite_tridiagonal(REAL *diagonal, REAL *beside, Matrix b) {
  int n = b.rows;
  EACH(i, n) {
    if (!(diagonal[i] > 0)) return i + 1;
    if (i + 1 < n) diagonal[i + 1] -= beside[i] * beside[i] / diagonal[i], beside[i] /= diagonal[i];
  }
  EACH(j, b.columns) {
    ROWS_FROM(i, 1, n) AT(b, i, j) -= beside[i - 1] * AT(b, i - 1, j);
    for (int i = n - 1; i >= 0; i--) AT(b, i, j) = AT(b, i, j) / diagonal[i] - (i + 1 < n ? beside[i] * AT(b, i + 1, j) : 0);
  }
  return 0;
}

// Each diagonal is a row of `bands`, whose first `below` rows are room for what the swaps fill in.
SPECIALISED int solve_banded(Matrix bands, int below, int above, int *pivots, Matrix b) {
#define BANDED(i, j) AT(bands, below + above + (i) - (j), j)
  int n = b.rows, status = 0;
  EACH(j, n) ROWS_FROM(i, at_least(0, j - below - above), j - above) BANDED(i, j) = 0;
  EACH(k, n) {
    int end = lesser(n, k + below + 1), best = k;
    ROWS_FROM(i, k, end) if (ABS(BANDED(i, k)) > ABS(BANDED(best, k))) best = i;
    set_integer(pivots, k, best + 1);
    REAL pivot = BANDED(best, k);
    if (pivot == 0 && !status) status = k + 1;
    for (int j = k; j < lesser(n, k + below + above + 1) && pivot != 0; j++) {
      REAL top = BANDED(best, j);
      BANDED(best, j) = BANDED(k, j), BANDED(k, j) = top;
      ROWS_FROM(i, k + 1, end) BANDED(i, j) = j == k ? BANDED(i, j) / pivot : BANDED(i, j) - BANDED(i, k) * top;
    }
  }
  if (status) return status;
  EACH(k, n) {
    swap_row(b, k, integer_at(pivots, k) - 1);
    EACH(j, b.columns) ROWS_FROM(i, k + 1, lesser(n, k + below + 1)) AT(b, i, j) -= BANDED(i, k) * AT(b, k, j);
  }
  EACH(j, b.columns) for (int k = n - 1; k >= 0; k--) {
    REAL known = AT(b, k, j) /= BANDED(k, k);
    ROWS_FROM(i, at_least(0, k - below - above), k) AT(b, i, j) -= BANDED(i, k) * known;
  }
  return 0;
}
