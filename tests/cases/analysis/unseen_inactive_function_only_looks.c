// An inactive function in another file is shown the state in each step, and counts its calls beside it.
// run: clang-22 $O -DLIBRARY -c $F -o $T/l.o && clang-22 $AD $INC $O -g $F $T/l.o -lm -o $T/a && $T/a
typedef struct { double u[3]; int frames; } State;
void draw(State *state);

#ifdef LIBRARY
double brightest;
void draw(State *state) { state->frames++, brightest = state->u[0]; }
#else
#include <adjoin.h>
#include "case.h"

ADJOIN_INACTIVE_FUNCTION(draw);
int steps = 4;

static double f(const double *x) {
  State state = {{x[0], x[1], 1}, 0};
  for (int step = 0; step < steps; step++) {
    state.u[step % 3] *= sin(state.u[(step + 1) % 3]);
    draw(&state);
  }
  return state.u[0] * state.frames + state.u[2];
}
CASE(f, 0.7, 1.3)
#endif
