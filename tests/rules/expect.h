#include <math.h>
#include <stdio.h>

static int faults;

static void expect(int line, double got, double wanted) {
  if (!(fabs(got - wanted) <= 1e-12 * fabs(wanted))) faults++, printf("line %d: got %.17g, not %.17g\n", line, got, wanted);
}
#define EXPECT(got, wanted) expect(__LINE__, got, wanted)

static int report(void) { return puts(faults ? "wrong" : "right"), faults; }
