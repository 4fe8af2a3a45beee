// A long run appends to a history that `realloc` grows, makes a work array when it first needs one, and keeps to the budget.
// levels: -O2
#include "scale/parts/rod.h"

typedef struct {
  double *items;
  int count, room;
} History;

static void append(History *history, double item) {
  if (history->count == history->room)
    history->items = realloc(history->items, (history->room = 3 * history->room / 2 + 1) * sizeof item);
  history->items[history->count++] = item;
}

static double f(const double *x) {
  double u[CELLS], *work = NULL, sum = 0;
  History history = {malloc(sizeof(double)), 0, 1};
  start(u, x[1]);
  for (int step = 0; step < STEPS; step++) {
    advance(u, x[0]);
    if (step % 10) continue;
    append(&history, u[80] * u[300]);
    if (step % 7000 == 0) work = realloc(work, (step + 1) * sizeof *work), work[step] = u[100] + (step ? work[step - 7000] : 0);
    u[300] += 1e-4 * history.items[history.count / 2];
  }
  for (int i = 0; i < history.count; i++) sum += history.items[i];
  sum += work[28000];
  free(history.items), free(work);
  return sum + energy(u);
}
BOUNDED(f, 0.3, 0.5)
