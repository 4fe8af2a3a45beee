// Vectors and matrices in the BLAS's layouts. REAL is their element.
#pragma once
#include "../rule.h"

#define TEXT(word) TEXT_OF_EXPANDED(word)
#define TEXT_OF_EXPANDED(word) #word
#define READS " reads:" TEXT(REAL) " bytes "
#define REREADS " rereads:" TEXT(REAL) " bytes "
#define UPDATES " updates:" TEXT(REAL) " bytes "

// With a negative step, the first element is the one furthest from `at`.
typedef struct {
  REAL *at;
  int length, step;
} Vector;

// Rows are `lead` apart if it is by rows, and otherwise columns are.
typedef struct {
  REAL *at;
  int rows, columns, lead;
  bool by_rows;
} Matrix;

static inline int at_least(int least, int number) { return number < least ? least : number; }
static inline int magnitude(int number) { return number < 0 ? -number : number; }

static inline Vector vector(const REAL *at, int length, int step) { return (Vector){(REAL *)at, at_least(0, length), step}; }

static inline Matrix matrix(const REAL *at, int rows, int columns, int lead, bool by_rows) {
  return (Matrix){(REAL *)at, at_least(0, rows), at_least(0, columns), lead, by_rows};
}

static inline Matrix transposed(Matrix a) { return (Matrix){a.at, a.columns, a.rows, a.lead, !a.by_rows}; }
static inline Matrix by_columns(Matrix a) { return a.by_rows ? transposed(a) : a; }

static inline REAL *entry(Matrix a, size_t row, size_t column) {
  return a.at + (a.by_rows ? row * a.lead + column : column * a.lead + row);
}

static inline Matrix block(Matrix a, int row, int column, int rows, int columns) {
  return (Matrix){entry(a, row, column), rows, columns, a.lead, a.by_rows};
}

// The same layout in other memory.
static inline Matrix shadow_of(Matrix a, REAL *shadow) { return a.at = shadow, a; }

// The elements of a vector, in the order of their addresses.
static inline Matrix as_row(Vector x) { return (Matrix){x.at, 1, x.length, magnitude(x.step), false}; }

SPECIALISED size_t matrix_bytes(int rows, int columns, int lead, bool by_rows) {
  size_t lines = by_rows ? rows : columns, length = by_rows ? columns : rows;
  return rows > 0 && columns > 0 ? ((lines - 1) * at_least(0, lead) + length) * sizeof(REAL) : 0;
}

SPECIALISED size_t vector_bytes(int length, int step) { return matrix_bytes(1, length, magnitude(step), false); }

#define EACH_ENTRY(a, row, column)                                                                                     \
  for (int column = 0; column < (a).columns; column++)                                                                 \
    for (int row = 0; row < (a).rows; row++)

static inline size_t packed_bytes(Matrix a) { return (size_t)a.rows * a.columns * sizeof(REAL); }

// The shape and order of `a`, without gaps.
static inline Matrix packed_like(Matrix a, void *memory) {
  return (Matrix){memory, a.rows, a.columns, at_least(1, a.by_rows ? a.columns : a.rows), a.by_rows};
}

static Matrix packed_copy(Matrix a, void *memory) {
  Matrix copy = packed_like(a, memory), from = by_columns(a), to = by_columns(copy);
  EACH_ENTRY(from, i, j) *entry(to, i, j) = *entry(from, i, j);
  return copy;
}

static inline Matrix temporary_like(Matrix a) { return packed_like(a, allocate_or_stop(packed_bytes(a))); }
static inline Matrix temporary_copy(Matrix a) { return packed_copy(a, allocate_or_stop(packed_bytes(a))); }

// What `a` holds now, for the reverse sweep.
static Matrix kept_matrix(Tape *tape, bool is_lasting, Matrix a) {
  return is_lasting ? a : packed_copy(a, on_tape(tape, packed_bytes(a)));
}

static Vector kept_vector(Tape *tape, bool is_lasting, Vector x) {
  return is_lasting ? x : (Vector){kept_matrix(tape, false, as_row(x)).at, x.length, x.step < 0 ? -1 : 1};
}

// As in the BLAS, a factor of zero leaves zeros whatever was there.
static void scale(Matrix a, REAL factor) {
  a = by_columns(a);
  if (factor != 1) EACH_ENTRY(a, i, j) *entry(a, i, j) = factor ? factor * *entry(a, i, j) : 0;
}
