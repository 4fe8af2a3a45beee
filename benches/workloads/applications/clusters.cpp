// The distortion of a set of points about their nearest centres, plus a penalty on centres that crowd each other.
// Each point searches all the centres for the least distance, and only the winner contributes. Both terms are added
// to the loss through an output pointer.
#include <limits>
#include <vector>

#include "../workload.h"

// Rows of equal length in memory that someone else owns.
class Rows {
 public:
  Rows(const double *data, int count, int length) : data_(data), count_(count), length_(length) {}
  int count() const { return count_; }
  int length() const { return length_; }
  const double *operator[](int row) const { return data_ + (size_t)row * length_; }

 private:
  const double *data_;
  int count_, length_;
};

struct Survey {
  int points, dimensions, centres;
  std::vector<double> coordinates, weights;
};

struct Match {
  int centre;
  double distance;
};

static double squared_distance(const double *a, const double *b, int length) {
  double sum = 0;
  for (int i = 0; i < length; i++) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

static Match nearest(const Rows &centres, const double *point) {
  Match best{-1, std::numeric_limits<double>::infinity()};
  for (int c = 0; c < centres.count(); c++) {
    double distance = squared_distance(centres[c], point, centres.length());
    if (distance < best.distance) best = {c, distance};
  }
  return best;
}

// Quadratic near the centre and linear far from it, so that outliers count for less.
static double softened(double squared) { return 2 * (sqrt(1 + squared) - 1); }

static void add_distortion(const Survey &survey, const Rows &centres, const double *log_spread, double *loss) {
  Rows points(survey.coordinates.data(), survey.points, survey.dimensions);
  for (int p = 0; p < points.count(); p++) {
    Match match = nearest(centres, points[p]);
    double spread = log_spread[match.centre];
    *loss += survey.weights[p] * (softened(match.distance * exp(-spread)) + spread);
  }
}

static void add_crowding(const Rows &centres, double weight, double *loss) {
  for (int a = 0; a < centres.count(); a++)
    for (int b = 0; b < a; b++) *loss += weight / (1 + squared_distance(centres[a], centres[b], centres.length()));
}

// The parameters are the centres, then the logarithm of each one's spread.
static void objective(const Survey *survey, const double *x, double *loss) {
  Rows centres(x, survey->centres, survey->dimensions);
  *loss = 0;
  add_distortion(*survey, centres, centres[centres.count()], loss);
  add_crowding(centres, 0.1 * survey->points / survey->centres, loss);
}

static Survey survey;

static void loss(const double *x, double *y) { objective(&survey, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)objective, enzyme_const, &survey, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  survey = {16000 * scale(argc, argv), argc > 2 ? atoi(argv[2]) : 24, 64, {}, {}};
  size_t n = (size_t)survey.centres * (survey.dimensions + 1);
  double *x = random_array(n, -1, 1);
  // Each point lies near one centre, so that no small move changes a winner.
  for (int p = 0; p < survey.points; p++) {
    const double *home = x + (int)uniform(0, survey.centres) * survey.dimensions;
    for (int i = 0; i < survey.dimensions; i++) survey.coordinates.push_back(home[i] + uniform(-0.3, 0.4));
    survey.weights.push_back(uniform(0.5, 1.5));
  }
  return run({"clusters", n, x, loss, gradient});
}
