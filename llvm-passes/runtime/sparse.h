// Sparse Jacobians: their patterns, their colours and their values.
#pragma once
#include <stdlib.h>
#include <string.h>

#include "tape.h"

// The same as in adjoin.h.
typedef struct {
  size_t *row_start, *column, colours;
  double *value;
  struct Compression *state;
} adjoin_sparse;

typedef void Tangent(const double *x, double *dx, double *y, double *dy, void *p, size_t n, void *f);
typedef void ForwardHalf(const double *x, double *dx, double *y, double *dy, void *p, size_t n, void *f, void **tape);
typedef void ReverseHalf(void *tape, double *dx, double *dy, int keeps_tape);

// How many directions a tangent function has, unless it has one. The same as in src/driver/fields.rs.
enum { WIDE = 4 };

// A function from `n` doubles to `m`, by way of the derivatives that src/driver/fields.rs makes.
typedef struct {
  Tangent *tangent;
  // Its tangents are sets of inputs. This and the halves are null where the engine cannot make them.
  Tangent *pattern;
  ForwardHalf *forward_half;
  ReverseHalf *reverse_half;
  size_t width;
  // Whether it is a gradient, so that its Jacobian is symmetric.
  size_t is_gradient;
  void *f, *p;
  size_t n, m;
} Field;

// Compressed rows. The members of each are sorted.
typedef struct {
  size_t rows, *start, *member;
} Pattern;

static inline void *zeroed(size_t count, size_t bytes) {
  if (count > PTRDIFF_MAX / bytes - 1) __adjoin_stop("out of memory: a matrix of derivatives is too large");
  return __adjoin_zeros((count + 1) * bytes);
}

#define ZEROS(Type, count) ((Type *)zeroed(count, sizeof(Type)))

// Makes room in an array that grows.
static inline void *with_room(void *items, size_t *capacity, size_t needed, size_t bytes) {
  if (needed <= *capacity) return items;
  *capacity = 2 * needed;
  items = *capacity <= PTRDIFF_MAX / bytes ? realloc(items, *capacity * bytes) : NULL;
  if (!items) __adjoin_stop("out of memory for a matrix of derivatives");
  return items;
}

static inline size_t entries_of(Pattern pattern) { return pattern.start[pattern.rows]; }
static inline size_t length_of(Pattern pattern, size_t row) { return pattern.start[row + 1] - pattern.start[row]; }
static inline void drop_pattern(Pattern pattern) { free(pattern.start), free(pattern.member); }

#define EACH_ENTRY(k, pattern, row) for (size_t k = (pattern).start[row]; k < (pattern).start[(row) + 1]; k++)

// The directions are `n` apart in `dx`, and `m` apart in `dy`. The outputs start as zeros.
void __adjoin_run_tangents(const Field *field, const double *x, double *dx, double *y, double *dy);
// Has no `start` if there are over `most` entries.
Pattern __adjoin_find_pattern(const Field *field, const double *x, size_t most);
// With `origins`, also says which entry of `pattern` each entry of the result is.
Pattern __adjoin_transposed(Pattern pattern, size_t columns, size_t *origins);
// False if the matrix has over `most` entries.
bool __adjoin_fill_sparse(const Field *field, const double *x, adjoin_sparse *matrix, size_t most);
void adjoin_sparse_free(adjoin_sparse *matrix);

// The colour of what takes no part in a mode.
#define UNCOLOURED SIZE_MAX

// Columns that share no row get one colour, and so one tangent. The densest rows are left out of that. They get
// colours of their own in the same way, for reverse mode.
typedef struct {
  size_t *of_column, *of_row, forward, reverse;
} Colouring;

Colouring __adjoin_colour(Pattern pattern, size_t columns, bool has_reverse);

// Sets of inputs. Each is named by a float, so that it can stand in for a tangent. Zero is the empty set.
void __adjoin_begin_sets(void);
void __adjoin_end_sets(void);
float __adjoin_set_of(size_t input);
// Appends the members of a set to a list of size_t, in any order. `seen` has an entry for each of `inputs`, and none
// of those is `mark` yet.
void __adjoin_list_set(float set, List *members, size_t *seen, size_t inputs, size_t mark);
