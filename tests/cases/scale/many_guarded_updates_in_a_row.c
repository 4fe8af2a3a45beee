// Generated code: 250 branches in a row, each of which may update one value. Alone it compiles in 0.2 seconds.
// levels: -O2
#include "case.h"

#define RULE(i) if (x[(i) % 3] > (i) / 1000.0) state = sin(state) * x[(i) * 7 % 4] + 0.1;
#define TEN(i) RULE(i) RULE(i + 1) RULE(i + 2) RULE(i + 3) RULE(i + 4) RULE(i + 5) RULE(i + 6) RULE(i + 7) RULE(i + 8) RULE(i + 9)
#define FIFTY(i) TEN(i) TEN(i + 10) TEN(i + 20) TEN(i + 30) TEN(i + 40)

static double f(const double *x) {
  double state = 1;
  FIFTY(0) FIFTY(50) FIFTY(100) FIFTY(150) FIFTY(200)
  return state;
}
CASE(f, 0.1505, 0.6005, 0.9005, 1.1)
