// The argument is a struct of pointers, sizes and floats, with a list, scratch space and constant data.
#include "case.h"

typedef struct Term { struct Term *next; int power; double weight; } Term;
typedef struct { long count; double *values, *scratch; const double *data; double bias; Term *terms; } Model;
static const double data[2] = {0.3, 0.9};

__attribute__((noinline)) static double sum_terms(Model model) {
  double sum = model.bias;
  for (Term *at = model.terms; at; at = at->next) {
    Term term = *at;
    for (long i = 0; i < model.count; i++) sum += term.weight * pow(model.scratch[i], term.power);
  }
  return sum;
}

static double loss(Model *model) {
  memcpy(model->scratch, model->values, model->count * sizeof(double));
  for (long i = 0; i < model->count; i++) model->scratch[i] *= model->data[i] + model->bias;
  return sum_terms(*model);
}

static double f(const double *x) {
  double values[2] = {x[0], x[1]}, scratch[2];
  Term last = {NULL, 3, x[3]}, first = {&last, 2, x[4]};
  return loss(&(Model){2, values, scratch, data, x[2], &first});
}

static void gradient(const double *x, double *dx) {
  double values[2] = {x[0], x[1]}, scratch[2], dscratch[2] = {0};
  Term last = {NULL, 3, x[3]}, first = {&last, 2, x[4]}, dlast = {0}, dfirst = {&dlast};
  Model model = {2, values, scratch, data, x[2], &first}, shadow = {0, dx, dscratch, data, 0, &dfirst};
  __enzyme_autodiff((void *)loss, &model, &shadow);
  dx[2] += shadow.bias, dx[3] += dlast.weight, dx[4] += dfirst.weight;
}
CASE_WITH(f, gradient, 0.5, 1.2, 0.7, 0.4, -0.8)
