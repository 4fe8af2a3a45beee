// The survey of examples/waveform on a larger grid, whose rows are shared among MPI ranks. Takes the side and the steps.
#include <stdio.h>

#include "../../examples/waveform/survey.h"
#include "traffic.h"

enum { REPEATS = 3 };

static double seconds(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime();
}

// Over all ranks, since the last call.
static Traffic take_traffic(void) {
  Traffic all;
  MPI_Allreduce(&traffic, &all, sizeof all / sizeof(long), MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
  traffic = (Traffic){0};
  return all;
}

static void print_traffic(const char *name, Traffic sent, Traffic less, const char *end) {
  printf("\"%s\": {\"messages\": %ld, \"message_bytes\": %ld, \"collectives\": %ld, \"collective_bytes\": %ld}%s", name,
         sent.messages - less.messages, sent.message_bytes - less.message_bytes, sent.collectives - less.collectives,
         sent.collective_bytes - less.collective_bytes, end);
}

static double misfit_at(Survey survey, double *model, double shift, const double *observed) {
  for (int cell = 0; cell < survey.side * survey.side; cell++) model[cell] = BACKGROUND_SPEED + shift * hidden_speed(survey, cell);
  return misfit_alone(survey.side, survey.shots, survey.steps, model, observed);
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Survey survey = {.side = argc > 1 ? atoi(argv[1]) : 192, .shots = 4, .steps = argc > 2 ? atoi(argv[2]) : 600};
  int cells = survey.side * survey.side;
  double *observed = observe(survey), *model = malloc(cells * sizeof(double)), *slope = calloc(cells, sizeof(double));
  double step = 1e-7, difference = misfit_at(survey, model, step, observed) - misfit_at(survey, model, -step, observed);
  misfit_at(survey, model, 0, observed);

  double primal_s = INFINITY, gradient_s = INFINITY, along = 0;
  Traffic of_primal = take_traffic(), of_gradient;
  for (int repeat = 0; repeat < REPEATS; repeat++) {
    double start = seconds();
    misfit_alone(survey.side, survey.shots, survey.steps, model, observed);
    primal_s = fmin(primal_s, seconds() - start), of_primal = take_traffic();
    start = seconds();
    misfit_and_gradient(survey, model, slope, observed);
    gradient_s = fmin(gradient_s, seconds() - start), of_gradient = take_traffic();
  }
  for (int cell = 0; cell < cells; cell++) along += slope[cell] / REPEATS * hidden_speed(survey, cell);
  MPI_Finalize();
  if (rank) return 0;
  if (!(fabs(along - difference / (2 * step)) < 1e-6 * fabs(along)))
    return fprintf(stderr, "the gradient gives %.10g, and differences give %.10g\n", along, difference / (2 * step)), 1;
  printf("{\"primal_s\": %g, \"gradient_s\": %g, \"traffic\": {", primal_s, gradient_s);
  print_traffic("primal", of_primal, (Traffic){0}, ", ");
  print_traffic("reverse", of_gradient, of_primal, "}}\n");
}
