// Solvers for the linear systems that implicit functions lead to. Each works in place, and says whether it succeeded.
#pragma once
#include "sparse.h"

// A square matrix, row by row.
typedef struct {
  size_t n;
  double *entry, *row_scale;
  size_t *swapped;
} DenseFactors;

// `entry` holds the matrix, and the other two have room.
bool __adjoin_factor_densely(DenseFactors *factors);
void __adjoin_solve_densely(const DenseFactors *factors, bool is_transposed, double *b);

typedef struct {
  size_t n;
  void *context;
  void (*multiply)(void *context, const double *x, double *y);
  // Applies an approximate inverse in place. May be null.
  void (*precondition)(void *context, double *x);
} Operator;

bool __adjoin_solve_by_gmres(const Operator *matrix, double *b);

typedef struct SparseSolver SparseSolver;

// Keeps a copy of the transpose of the matrix.
SparseSolver *__adjoin_solver_for_transpose(Pattern pattern, const double *value);
SparseSolver *__adjoin_solver_for(Pattern pattern, const double *value);
bool __adjoin_solve_sparsely(SparseSolver *solver, double *b);
void __adjoin_drop_solver(SparseSolver *solver);
