// How a spreading population depends on its three parameters, by SUNDIALS CVODES. Only `rhs` is written by hand.
// adjoin writes the Jacobian-times-vector, forward sensitivity and adjoint callbacks from it.
//
//   clang-22 $(adjoin flags clang) -O2 examples/cvodes.c -lsundials_cvodes -lm -o cvodes
#include <adjoin.h>
#include <cvodes/cvodes.h>
#include <math.h>
#include <nvector/nvector_serial.h>
#include <stdio.h>
#include <stdlib.h>
#include <sunlinsol/sunlinsol_spgmr.h>

enum { CELLS = 64, PARAMETERS = 3, STEPS_PER_CHECKPOINT = 100 };

static const char *const NAMES[PARAMETERS] = {"diffusion", "growth", "crowding"};
static const double END = 2, RELATIVE = 1e-8, ABSOLUTE = 1e-8;

// Fisher's equation on [0, 1] with closed ends. The population spreads faster where it is dense.
static void rhs(const double *u, const double *p, double *slope) {
  double inflow = 0;
  for (int i = 0; i < CELLS; i++) {
    int next = i + 1 < CELLS ? i + 1 : i;
    double outflow = p[0] * exp((u[i] + u[next]) / 2) * (u[i] - u[next]) * CELLS;
    slope[i] = (inflow - outflow) * CELLS + u[i] * (p[1] - p[2] * u[i]);
    inflow = outflow;
  }
}

// The derivative of `rhs` along (du, dp).
static void tangent(const double *u, const double *du, const double *p, const double *dp, double *d_slope) {
  double slope[CELLS];
  __adjoin_fwddiff((void *)rhs, u, du, p, dp, slope, d_slope);
}

// The products of -weights with the Jacobians of `rhs`, which is the sign that the adjoint equations have.
static void adjoint(const double *u, double *du, const double *p, double *dp, const double *weights) {
  double slope[CELLS], seed[CELLS];
  for (int i = 0; i < CELLS; i++) du[i] = 0, seed[i] = -weights[i];
  for (int i = 0; i < PARAMETERS; i++) dp[i] = 0;
  __adjoin_autodiff((void *)rhs, u, du, p, dp, slope, seed);
}

// The callbacks. The user data is the array of parameters.

static int rhs_callback(double t, N_Vector u, N_Vector slope, void *p) {
  rhs(NV_DATA_S(u), p, NV_DATA_S(slope));
  return 0;
}

static int jacobian_times(N_Vector v, N_Vector product, double t, N_Vector u, N_Vector slope, void *p, N_Vector work) {
  tangent(NV_DATA_S(u), NV_DATA_S(v), p, (double[PARAMETERS]){0}, NV_DATA_S(product));
  return 0;
}

static int sensitivity_rhs(int count, double t, N_Vector u, N_Vector slope, int index, N_Vector s, N_Vector s_slope,
                           void *p, N_Vector work, N_Vector more_work) {
  double dp[PARAMETERS] = {0};
  dp[index] = 1;
  tangent(NV_DATA_S(u), NV_DATA_S(s), p, dp, NV_DATA_S(s_slope));
  return 0;
}

static int adjoint_rhs(double t, N_Vector u, N_Vector lambda, N_Vector slope, void *p) {
  adjoint(NV_DATA_S(u), NV_DATA_S(slope), p, (double[PARAMETERS]){0}, NV_DATA_S(lambda));
  return 0;
}

// The adjoint equation is linear, so its Jacobian times a vector is its right-hand side there.
static int adjoint_jacobian_times(N_Vector v, N_Vector product, double t, N_Vector u, N_Vector lambda, N_Vector slope,
                                  void *p, N_Vector work) {
  return adjoint_rhs(t, u, v, product, p);
}

static int gradient_rhs(double t, N_Vector u, N_Vector lambda, N_Vector slope, void *p) {
  adjoint(NV_DATA_S(u), (double[CELLS]){0}, p, NV_DATA_S(slope), NV_DATA_S(lambda));
  return 0;
}

// From here on, this is ordinary use of CVODES. The quantity of interest is |u(END)|^2 / 2, whose gradient with
// respect to u(END) is u(END).

#define TRY(call) ((call) < 0 ? (fprintf(stderr, "%s failed\n", #call), exit(1)) : (void)0)

typedef struct {
  void *cvodes;
  N_Vector u;
  SUNLinearSolver krylov;
} Solver;

// Without `generated`, CVODES estimates Jacobian products by differences.
static Solver start(SUNContext context, double *p, int generated) {
  Solver solver = {CVodeCreate(CV_BDF, context), N_VNew_Serial(CELLS, context), NULL};
  for (int i = 0; i < CELLS; i++) NV_Ith_S(solver.u, i) = exp(-pow(8.0 * i / CELLS, 2));
  solver.krylov = SUNLinSol_SPGMR(solver.u, SUN_PREC_NONE, CELLS / 4, context);
  TRY(CVodeInit(solver.cvodes, rhs_callback, 0, solver.u));
  TRY(CVodeSetUserData(solver.cvodes, p));
  TRY(CVodeSStolerances(solver.cvodes, RELATIVE, ABSOLUTE));
  TRY(CVodeSetMaxNumSteps(solver.cvodes, 10000));
  TRY(CVodeSetLinearSolver(solver.cvodes, solver.krylov, NULL));
  if (generated) TRY(CVodeSetJacTimes(solver.cvodes, NULL, jacobian_times));
  return solver;
}

static void finish(Solver solver, const char *name) {
  long products, differences;
  TRY(CVodeGetNumJtimesEvals(solver.cvodes, &products));
  TRY(CVodeGetNumLinRhsEvals(solver.cvodes, &differences));
  printf("%s: %ld Jacobian products, %ld by differences\n", name, products, differences);
  CVodeFree(&solver.cvodes);
  SUNLinSolFree(solver.krylov);
  N_VDestroy(solver.u);
}

static void by_forward_sensitivities(SUNContext context, double *p, int generated, double *gradient) {
  Solver solver = start(context, p, generated);
  N_Vector *sensitivities = N_VCloneVectorArray(PARAMETERS, solver.u);
  for (int i = 0; i < PARAMETERS; i++) N_VConst(0, sensitivities[i]);
  TRY(CVodeSensInit1(solver.cvodes, PARAMETERS, CV_STAGGERED, generated ? sensitivity_rhs : NULL, sensitivities));
  TRY(CVodeSetSensParams(solver.cvodes, p, p, NULL));
  TRY(CVodeSensEEtolerances(solver.cvodes));
  TRY(CVodeSetSensErrCon(solver.cvodes, SUNTRUE));

  double t;
  TRY(CVode(solver.cvodes, END, solver.u, &t, CV_NORMAL));
  TRY(CVodeGetSens(solver.cvodes, &t, sensitivities));
  for (int i = 0; i < PARAMETERS; i++) gradient[i] = N_VDotProd(solver.u, sensitivities[i]);
  N_VDestroyVectorArray(sensitivities, PARAMETERS);
  finish(solver, generated ? "forward" : "CVODES alone");
}

static void by_adjoint(SUNContext context, double *p, double *gradient) {
  Solver solver = start(context, p, 1);
  void *cvodes = solver.cvodes;
  double t;
  int checkpoints, backward;
  TRY(CVodeAdjInit(cvodes, STEPS_PER_CHECKPOINT, CV_HERMITE));
  TRY(CVodeF(cvodes, END, solver.u, &t, CV_NORMAL, &checkpoints));

  N_Vector integral = N_VMake_Serial(PARAMETERS, gradient, context);
  N_VConst(0, integral);
  SUNLinearSolver krylov = SUNLinSol_SPGMR(solver.u, SUN_PREC_NONE, CELLS / 4, context);
  TRY(CVodeCreateB(cvodes, CV_BDF, &backward));
  TRY(CVodeInitB(cvodes, backward, adjoint_rhs, END, solver.u));
  TRY(CVodeSetUserDataB(cvodes, backward, p));
  TRY(CVodeSStolerancesB(cvodes, backward, RELATIVE, ABSOLUTE));
  TRY(CVodeSetMaxNumStepsB(cvodes, backward, 10000));
  TRY(CVodeSetLinearSolverB(cvodes, backward, krylov, NULL));
  TRY(CVodeSetJacTimesB(cvodes, backward, NULL, adjoint_jacobian_times));
  TRY(CVodeQuadInitB(cvodes, backward, gradient_rhs, integral));
  TRY(CVodeQuadSStolerancesB(cvodes, backward, RELATIVE, ABSOLUTE));
  TRY(CVodeSetQuadErrConB(cvodes, backward, SUNTRUE));

  TRY(CVodeB(cvodes, 0, CV_NORMAL));
  TRY(CVodeGetQuadB(cvodes, backward, &t, integral));
  finish(solver, "adjoint");
  SUNLinSolFree(krylov);
  N_VDestroy(integral);
}

int main(void) {
  SUNContext context;
  TRY(SUNContext_Create(0, &context));
  double p[PARAMETERS] = {0.01, 3, 2}, forward[PARAMETERS], backward[PARAMETERS], alone[PARAMETERS];
  by_forward_sensitivities(context, p, 1, forward);
  by_adjoint(context, p, backward);
  by_forward_sensitivities(context, p, 0, alone);
  SUNContext_Free(&context);

  int is_right = 1;
  printf("\n%-10s %14s %14s %14s\n", "", "forward", "adjoint", "CVODES alone");
  for (int i = 0; i < PARAMETERS; i++) {
    printf("%-10s %14.6f %14.6f %14.6f\n", NAMES[i], forward[i], backward[i], alone[i]);
    is_right &= fabs(forward[i] / alone[i] - 1) < 1e-6 && fabs(backward[i] / alone[i] - 1) < 1e-6;
  }
  return !is_right;
}
