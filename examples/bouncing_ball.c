// Fits a ball's gravity, drag and bounce to its observed heights. The time of each impact is found by bisection, which
// has no derivative of its own. `__adjoin_implicit` gives it that of the true root.
#include <adjoin.h>

#include "plot.h"

enum { GRAVITY, DRAG, BOUNCE, PARAMETERS, SAMPLES = 60 };
static const double STEP = 0.05;

typedef struct {
  double height, speed;
  const double *p;
} Ball;

// With linear drag, the flight has a closed form.
static Ball after(Ball ball, double time) {
  double terminal = ball.p[GRAVITY] / ball.p[DRAG], lost = -expm1(-ball.p[DRAG] * time);
  double excess = ball.speed + terminal;
  return (Ball){ball.height + excess * lost / ball.p[DRAG] - terminal * time, ball.speed - excess * lost, ball.p};
}

static void height_at(size_t n, const double *time, void *ball, double *height) { *height = after(*(Ball *)ball, *time).height; }

static void bisect(size_t n, double *time, void *ball) {
  double early = 0, late = STEP;
  for (int i = 0; i < 60; i++) *time = (early + late) / 2, *(after(*(Ball *)ball, *time).height > 0 ? &early : &late) = *time;
}

static void simulate(const double *p, double *heights) {
  Ball ball = {2, 0, p};
  for (int k = 0; k < SAMPLES; k++) {
    double impact = 0;
    if (after(ball, STEP).height < 0) {
      __adjoin_implicit(bisect, height_at, 1, &impact, &ball);
      ball = (Ball){0, -p[BOUNCE] * after(ball, impact).speed, p};
    }
    ball = after(ball, STEP - impact);
    heights[k] = ball.height;
  }
}

// A step of Gauss and Newton's method on the first `count` heights, with one forward derivative for each parameter.
static void improve(double *p, const double *observed, int count) {
  double heights[SAMPLES], slopes[PARAMETERS][SAMPLES] = {0}, normal[PARAMETERS][PARAMETERS + 1] = {0};
  for (int i = 0; i < PARAMETERS; i++) {
    double along[PARAMETERS] = {0};
    along[i] = 1;
    __adjoin_fwddiff((void *)simulate, p, along, heights, slopes[i]);
  }
  for (int i = 0; i < PARAMETERS; i++)
    for (int j = 0; j <= PARAMETERS; j++)
      for (int k = 0; k < count; k++) normal[i][j] += slopes[i][k] * (j < PARAMETERS ? slopes[j][k] : observed[k] - heights[k]);
  for (int i = 0; i < PARAMETERS; i++)
    for (int other = 0; other < PARAMETERS; other++)
      for (int j = PARAMETERS; other != i && j >= i; j--) normal[other][j] -= normal[other][i] / normal[i][i] * normal[i][j];
  for (int i = 0; i < PARAMETERS; i++) p[i] += normal[i][PARAMETERS] / normal[i][i];
}

int main(void) {
  double truth[PARAMETERS] = {9.81, 0.3, 0.85}, p[PARAMETERS] = {8.5, 0.5, 0.7};
  double times[SAMPLES], observed[SAMPLES], guessed[SAMPLES], fitted[SAMPLES];
  simulate(truth, observed), simulate(p, guessed);
  // Later bounces come in as the fit improves, since a wrong guess puts them far out of step.
  for (int count = 20; count <= SAMPLES; count += 2) improve(p, observed, count);
  simulate(p, fitted);
  printf("fitted: gravity %.6f drag %.6f bounce %.6f\n", p[GRAVITY], p[DRAG], p[BOUNCE]);
  for (int k = 0; k < SAMPLES; k++) times[k] = (k + 1) * STEP;
  plot("bouncing_ball.svg", "A ball's height over time", 3,
       (Series[]){{"first guess", SAMPLES, times, guessed}, {"fit", SAMPLES, times, fitted}, {"observed", SAMPLES, times, observed, 1}});
}
