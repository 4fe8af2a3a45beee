#include <math.h>
struct forcing {
  double east, north;
} next_forcing(void);
double f(double x, int n) {
  for (int i = 0; i < n; i++) x = sin(x + next_forcing().east);
  return x;
}
