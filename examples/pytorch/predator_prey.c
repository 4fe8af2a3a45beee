// Solves the predator-prey equations for a batch of populations, by Runge and Kutta's 3/8 rule.
enum { SPECIES = 2, RATES = 4 };

static void slope(const double *rate, const double *u, double *du) {
  du[0] = rate[0] * u[0] - rate[1] * u[0] * u[1];
  du[1] = rate[2] * u[0] * u[1] - rate[3] * u[1];
}

static void advance(const double *rate, double step, const double *u, double *restrict next) {
  double k[4][SPECIES], trial[SPECIES];
  slope(rate, u, k[0]);
  for (int i = 0; i < SPECIES; i++) trial[i] = u[i] + step / 3 * k[0][i];
  slope(rate, trial, k[1]);
  for (int i = 0; i < SPECIES; i++) trial[i] = u[i] + step * k[1][i] - step / 3 * k[0][i];
  slope(rate, trial, k[2]);
  for (int i = 0; i < SPECIES; i++) trial[i] = u[i] + step * (k[0][i] - k[1][i] + k[2][i]);
  slope(rate, trial, k[3]);
  for (int i = 0; i < SPECIES; i++) next[i] = u[i] + step / 8 * (k[0][i] + 3 * (k[1][i] + k[2][i]) + k[3][i]);
}

// `paths` holds the starts, and then the states after each step.
void solve(int batch, int steps, double step, const double *starts, const double *rates, double *restrict paths) {
  for (int i = 0; i < batch * SPECIES; i++) paths[i] = starts[i];
  for (int t = 0; t < steps; t++) {
    double *now = paths + t * batch * SPECIES, *next = now + batch * SPECIES;
    for (int b = 0; b < batch; b++) advance(rates + b * RATES, step, now + b * SPECIES, next + b * SPECIES);
  }
}
