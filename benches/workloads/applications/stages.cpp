// The root mean square error of a long chain of stiffening springs against observations made at every step.
// A general explicit Runge-Kutta stepper reads a tableau and keeps its stages in vectors. The loss ends in the square
// root of a mean, and the function that is differentiated is a one-line wrapper.
#include <vector>

#include "../workload.h"

using Vector = std::vector<double>;

struct Tableau {
  int stages;
  double a[6][6], b[6], c[6];
};

// A six-stage method of order five.
static const Tableau fifth_order = {
    6,
    {{},
     {1.0 / 4},
     {1.0 / 8, 1.0 / 8},
     {0, -1.0 / 2, 1},
     {3.0 / 16, 0, 0, 9.0 / 16},
     {-3.0 / 7, 2.0 / 7, 12.0 / 7, -12.0 / 7, 8.0 / 7}},
    {7.0 / 90, 0, 32.0 / 90, 12.0 / 90, 32.0 / 90, 7.0 / 90},
    {0, 1.0 / 4, 1.0 / 4, 1.0 / 2, 3.0 / 4, 1}};

static void add_scaled(Vector &to, double factor, const Vector &from) {
  for (size_t i = 0; i < to.size(); i++) to[i] += factor * from[i];
}

class Stepper {
 public:
  Stepper(const Tableau &tableau, size_t size) : tableau_(tableau), slopes_(tableau.stages, Vector(size)) {}

  template <class System>
  void step(const System &system, Vector &state, double t, double h) {
    for (int s = 0; s < tableau_.stages; s++) {
      trial_ = state;
      for (int earlier = 0; earlier < s; earlier++)
        if (tableau_.a[s][earlier] != 0) add_scaled(trial_, h * tableau_.a[s][earlier], slopes_[earlier]);
      system(t + h * tableau_.c[s], trial_, slopes_[s]);
    }
    for (int s = 0; s < tableau_.stages; s++)
      if (tableau_.b[s] != 0) add_scaled(state, h * tableau_.b[s], slopes_[s]);
  }

 private:
  const Tableau &tableau_;
  std::vector<Vector> slopes_;
  Vector trial_;
};

// The state is every displacement, then every velocity. The left wall shakes and the right end is free.
struct Chain {
  Vector stiffness;
  double damping;

  double tension(size_t spring, double stretch) const { return stiffness[spring] * stretch * (1 + stretch * stretch); }

  void operator()(double t, const Vector &state, Vector &rate) const {
    size_t n = stiffness.size();
    for (size_t i = 0; i < n; i++) rate[i] = state[n + i];
    rate[n] = tension(1, state[1] - state[0]) - tension(0, state[0] - 0.3 * sin(t)) - damping * state[n];
    for (size_t i = 1; i + 1 < n; i++)
      rate[n + i] = tension(i + 1, state[i + 1] - state[i]) - tension(i, state[i] - state[i - 1]) -
                    damping * state[n + i];
    rate[2 * n - 1] = -tension(n - 1, state[n - 1] - state[n - 2]) - damping * state[2 * n - 1];
  }
};

struct Experiment {
  int masses, steps, sensor_gap;
  Vector observed;  // by step, then by sensor
  int sensors() const { return masses / sensor_gap; }
};

static double squared_error(const Experiment &e, int step, const Vector &state) {
  double sum = 0;
  for (int s = 0; s < e.sensors(); s++) {
    double gap = state[s * e.sensor_gap] - e.observed[step * e.sensors() + s];
    sum += gap * gap;
  }
  return sum;
}

// The parameters are the initial displacements, the stiffnesses and the damping.
static double rms_error(const Experiment &e, const double *x) {
  size_t n = e.masses;
  Vector state(2 * n);
  Chain chain{Vector(n), 0.05 + 0.1 * x[2 * n]};
  for (size_t i = 0; i < n; i++) state[i] = x[i], chain.stiffness[i] = 1 + x[n + i];
  Stepper stepper(fifth_order, state.size());
  double h = 0.04, total = 0;
  for (int step = 0; step < e.steps; step++) {
    stepper.step(chain, state, step * h, h);
    total += squared_error(e, step, state);
  }
  return sqrt(total / e.observed.size());
}

static void objective(const Experiment *e, const double *x, double *loss) { *loss = rms_error(*e, x); }

static Experiment experiment;

static void loss(const double *x, double *y) { objective(&experiment, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)objective, enzyme_const, &experiment, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  experiment = {4000, 250 * scale(argc, argv), 40, {}};
  for (int i = 0; i < experiment.steps * experiment.sensors(); i++) experiment.observed.push_back(uniform(-0.1, 0.1));
  size_t n = 2 * experiment.masses + 1;
  return run({"stages", n, random_array(n, -0.3, 0.3), loss, gradient});
}
