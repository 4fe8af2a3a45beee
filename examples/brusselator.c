// A stiff reaction-diffusion model on a grid, in CVODES with the sparse solver KLU. Only `rhs` is written by hand.
// adjoin finds the pattern of its Jacobian, and the entries.
#include <adjoin.h>
#include <cvodes/cvodes.h>
#include <nvector/nvector_serial.h>
#include <sunlinsol/sunlinsol_klu.h>
#include <sunnonlinsol/sunnonlinsol_fixedpoint.h>

#include "plot.h"

enum { SIDE = 24, CELLS = SIDE * SIDE, UNKNOWNS = 2 * CELLS, SAMPLES = 200 };
static const double END = 20;

typedef struct {
  double feed, conversion, diffusion;
} Rates;

static double spread(const double *field, int i, int j) {
  double around = field[(i + 1) % SIDE * SIDE + j] + field[(i + SIDE - 1) % SIDE * SIDE + j] +
                  field[i * SIDE + (j + 1) % SIDE] + field[i * SIDE + (j + SIDE - 1) % SIDE];
  return (around - 4 * field[i * SIDE + j]) * SIDE * SIDE;
}

static void rhs(const double *u, double *slope, void *given) {
  const Rates *rates = given;
  const double *v = u + CELLS;
  for (int i = 0; i < SIDE; i++)
    for (int j = 0; j < SIDE; j++) {
      int at = i * SIDE + j;
      double reaction = u[at] * u[at] * v[at] - rates->conversion * u[at];
      slope[at] = rates->feed - u[at] + reaction + rates->diffusion * spread(u, i, j);
      slope[CELLS + at] = -reaction + rates->diffusion * spread(v, i, j);
    }
}

static int rhs_callback(double t, N_Vector u, N_Vector slope, void *rates) { return rhs(NV_DATA_S(u), NV_DATA_S(slope), rates), 0; }

static adjoin_sparse jacobian;

static int jacobian_callback(double t, N_Vector u, N_Vector slope, SUNMatrix out, void *rates, N_Vector a, N_Vector b, N_Vector c) {
  __adjoin_sparse_jacobian(rhs, UNKNOWNS, NV_DATA_S(u), UNKNOWNS, rates, &jacobian);
  size_t entries = jacobian.row_start[UNKNOWNS];
  if ((size_t)SM_NNZ_S(out) < entries && SUNSparseMatrix_Reallocate(out, entries)) return -1;
  for (int row = 0; row <= UNKNOWNS; row++) SM_INDEXPTRS_S(out)[row] = jacobian.row_start[row];
  for (size_t k = 0; k < entries; k++) SM_INDEXVALS_S(out)[k] = jacobian.column[k], SM_DATA_S(out)[k] = jacobian.value[k];
  return 0;
}

// With `is_stiff`, by Newton's method. Otherwise by fixed-point iteration, which needs no Jacobian and many more steps.
static void solve(int is_stiff, double *times, double *us, double *vs) {
  SUNContext context;
  SUNContext_Create(0, &context);
  N_Vector state = N_VNew_Serial(UNKNOWNS, context);
  for (int at = 0; at < CELLS; at++)
    NV_Ith_S(state, at) = 1 + sin(2 * M_PI * (at / SIDE) / SIDE), NV_Ith_S(state, CELLS + at) = 3 + cos(2 * M_PI * at / SIDE);
  Rates rates = {1, 3.4, 0.2};
  void *solver = CVodeCreate(is_stiff ? CV_BDF : CV_ADAMS, context);
  CVodeInit(solver, rhs_callback, 0, state), CVodeSetUserData(solver, &rates);
  CVodeSStolerances(solver, 1e-8, 1e-8), CVodeSetMaxNumSteps(solver, 100000);
  if (is_stiff) {
    SUNMatrix matrix = SUNSparseMatrix(UNKNOWNS, UNKNOWNS, UNKNOWNS, CSR_MAT, context);
    CVodeSetLinearSolver(solver, SUNLinSol_KLU(state, matrix, context), matrix), CVodeSetJacFn(solver, jacobian_callback);
  } else {
    CVodeSetNonlinearSolver(solver, SUNNonlinSol_FixedPoint(state, 0, context));
  }
  for (int k = 0; k < SAMPLES; k++) {
    if (CVode(solver, END * (k + 1) / SAMPLES, state, &times[k], CV_NORMAL) < 0) exit(1);
    us[k] = NV_Ith_S(state, CELLS / 4), vs[k] = NV_Ith_S(state, CELLS + CELLS / 4);
  }
  long steps;
  CVodeGetNumSteps(solver, &steps);
  printf("%s %ld steps, and ends at %.6f\n", is_stiff ? "with the Jacobian:" : "without it:", steps, us[SAMPLES - 1]);
  CVodeFree(&solver);
}

int main(void) {
  double times[SAMPLES], us[SAMPLES], vs[SAMPLES];
  solve(0, times, us, vs), solve(1, times, us, vs);
  printf("the Jacobian has %zu entries for %d unknowns, from %zu directions\n", jacobian.row_start[UNKNOWNS], UNKNOWNS, jacobian.colours);
  plot("brusselator.svg", "The Brusselator: one cell over time", 2, (Series[]){{"u", SAMPLES, times, us}, {"v", SAMPLES, times, vs}});
  adjoin_sparse_free(&jacobian);
}
