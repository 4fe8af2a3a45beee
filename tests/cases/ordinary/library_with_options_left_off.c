// A large library has options that are off. What they would do could not be differentiated, and is never reached.
#include <pthread.h>

#include "case.h"

enum { EULER, MIDPOINT, THREADED };

typedef struct Model {
  int method, saves;
  const char *archive;
  double state[3];
  void (*observer)(struct Model *);
} Model;

#define TEN(statement) statement statement statement statement statement statement statement statement statement statement
static void *churn(void *model) {
  double *state = ((Model *)model)->state;
  TEN(TEN(TEN(state[0] = sin(state[0] * state[1] + state[2]) * cos(state[0]) + 1;)))
  return model;
}

__attribute__((noinline)) void advance(Model *model) {
  double *state = model->state;
  if (model->archive && model->saves > 0) {
    FILE *file = fopen(model->archive, "w+");
    fwrite(state, sizeof *state, 3, file), rewind(file), model->saves = fread(state, sizeof *state, 3, file), fclose(file);
  }
  pthread_t thread;
  switch (model->method) {
    case EULER: state[0] += 0.1 * state[1] * state[2]; break;
    case MIDPOINT: state[0] += 0.1 * state[1] * cos(state[0] + 0.05 * state[2]); break;
    case THREADED: churn(model), pthread_create(&thread, NULL, churn, model), pthread_join(thread, NULL);
  }
  if (model->observer) model->observer(model);
}

__attribute__((noinline)) void choose(Model *model, const char *method) {
  if (!strcmp(method, "midpoint")) model->method = MIDPOINT;
  else if (!strcmp(method, "threaded")) model->method = THREADED;
}

static double f(const double *x) {
  Model *model = calloc(1, sizeof *model);
  for (int i = 0; i < 3; i++) model->state[i] = x[i];
  for (int step = 0; step < 6; step++) {
    if (step == 3) choose(model, "midpoint");
    advance(model);
  }
  double last = model->state[0];
  free(model);
  return last * last;
}

CASE(f, 0.7, 1.3, 0.2)
