// Swings a pendulum upright with the least effort, by Ipopt. Only `effort` and `defects` are written by hand. adjoin
// gives the gradient, the constraints' sparse Jacobian and the Lagrangian's sparse Hessian.
#include <IpStdCInterface.h>
#include <adjoin.h>
#include <string.h>

#include "plot.h"

// Each node has an angle, a speed and a torque.
enum { STEPS = 100, NODES = STEPS + 1, UNKNOWNS = 3 * NODES, CONSTRAINTS = 2 * STEPS };
static const double STEP = 8.0 / STEPS, MOST_TORQUE = 0.7;

static double effort(const double *x) {
  double sum = 0;
  for (int k = 0; k < NODES; k++) sum += STEP * x[3 * k + 2] * x[3 * k + 2];
  return sum;
}

static double acceleration(const double *node) { return node[2] - sin(node[0]) - 0.05 * node[1] * sqrt(1 + node[1] * node[1]); }

// The trapezoidal rule.
static void defects(const double *x, double *g, void *unused) {
  for (int k = 0; k < STEPS; k++) {
    const double *from = x + 3 * k, *to = from + 3;
    g[2 * k] = to[0] - from[0] - STEP * (from[1] + to[1]) / 2;
    g[2 * k + 1] = to[1] - from[1] - STEP * (acceleration(from) + acceleration(to)) / 2;
  }
}

typedef struct {
  double weight;
  const double *multipliers;
} Weights;

static double lagrangian(const double *x, void *given) {
  const Weights *weights = given;
  double g[CONSTRAINTS], sum = weights->weight * effort(x);
  defects(x, g, NULL);
  for (int i = 0; i < CONSTRAINTS; i++) sum += weights->multipliers[i] * g[i];
  return sum;
}

static adjoin_sparse jacobian, hessian;

// Lists the entries, or those of the lower triangle, and counts them. Ipopt asks for their places or for their values.
static int list(const adjoin_sparse *matrix, int rows, int is_lower, int *row_of, int *column_of, double *values) {
  int count = 0;
  for (int row = 0; row < rows; row++)
    for (size_t k = matrix->row_start[row]; k < matrix->row_start[row + 1]; k++) {
      if (is_lower && matrix->column[k] > (size_t)row) continue;
      if (row_of) row_of[count] = row, column_of[count] = (int)matrix->column[k];
      if (values) values[count] = matrix->value[k];
      count++;
    }
  return count;
}

static Bool value(Index n, Number *x, Bool is_new, Number *result, UserDataPtr data) { return *result = effort(x), TRUE; }
static Bool constraints(Index n, Number *x, Bool is_new, Index m, Number *g, UserDataPtr data) { return defects(x, g, NULL), TRUE; }

static Bool gradient(Index n, Number *x, Bool is_new, Number *slopes, UserDataPtr data) {
  memset(slopes, 0, n * sizeof *slopes);
  __adjoin_autodiff((void *)effort, x, slopes);
  return TRUE;
}

static Bool first(Index n, Number *x, Bool is_new, Index m, Index count, Index *rows, Index *columns, Number *values, UserDataPtr data) {
  if (values) __adjoin_sparse_jacobian(defects, n, x, m, NULL, &jacobian);
  return list(&jacobian, m, 0, values ? NULL : rows, columns, values) == count;
}

static Bool second(Index n, Number *x, Bool is_new, Number weight, Index m, Number *multipliers, Bool are_new, Index count,
                   Index *rows, Index *columns, Number *values, UserDataPtr data) {
  if (values) __adjoin_sparse_hessian(lagrangian, n, x, &(Weights){weight, multipliers}, &hessian);
  return list(&hessian, n, 1, values ? NULL : rows, columns, values) == count;
}

int main(void) {
  double x[UNKNOWNS], low[UNKNOWNS], high[UNKNOWNS], zeros[CONSTRAINTS] = {0}, found;
  for (int i = 0; i < UNKNOWNS; i++) {
    x[i] = i % 3 ? 0 : M_PI * i / (UNKNOWNS - 3);
    high[i] = i % 3 == 2 ? MOST_TORQUE : 1e20, low[i] = -high[i];
    // It starts and ends at rest.
    if (i % 3 < 2 && (i < 3 || i >= UNKNOWNS - 3)) low[i] = high[i] = x[i];
  }
  // The patterns come from the code, so entries that are zero here are in them too.
  __adjoin_sparse_jacobian(defects, UNKNOWNS, x, CONSTRAINTS, NULL, &jacobian);
  __adjoin_sparse_hessian(lagrangian, UNKNOWNS, x, &(Weights){1, zeros}, &hessian);
  int in_jacobian = list(&jacobian, CONSTRAINTS, 0, NULL, NULL, NULL), in_hessian = list(&hessian, UNKNOWNS, 1, NULL, NULL, NULL);
  printf("entries: %d in the Jacobian, and %d in the Hessian's triangle\n", in_jacobian, in_hessian);

  IpoptProblem problem = CreateIpoptProblem(UNKNOWNS, low, high, CONSTRAINTS, zeros, zeros, in_jacobian, in_hessian, 0, value,
                                            constraints, gradient, first, second);
  AddIpoptIntOption(problem, "print_level", 0), AddIpoptStrOption(problem, "sb", "yes");
  int status = IpoptSolve(problem, x, NULL, &found, NULL, NULL, NULL, NULL);
  FreeIpoptProblem(problem);
  double g[CONSTRAINTS], worst = 0, times[NODES], angles[NODES], speeds[NODES], torques[NODES];
  defects(x, g, NULL);
  for (int i = 0; i < CONSTRAINTS; i++) worst = fmax(worst, fabs(g[i]));
  printf("status: %d with effort %.6f and defects under %.1e\n", status, found, worst);

  for (int k = 0; k < NODES; k++) times[k] = k * STEP, angles[k] = x[3 * k], speeds[k] = x[3 * k + 1], torques[k] = x[3 * k + 2];
  plot("swing_up.svg", "A pendulum is swung upright", 3,
       (Series[]){{"angle", NODES, times, angles}, {"speed", NODES, times, speeds}, {"torque", NODES, times, torques}});
  return status != Solve_Succeeded;
}
