// Set-up code makes static pointers into one another's memory, by each route. Data is written under one name and read
// under the other.
#include <adjoin.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define SET_UP __attribute__((noinline)) void

static double *base, *view, *inner, *table, *kept, *part, *searched, *found;
double *exported;
static uintptr_t rounded;

SET_UP allocate(void) {
  base = calloc(8, sizeof *base), table = calloc(8, sizeof *table);
  kept = calloc(8, sizeof *kept), exported = calloc(8, sizeof *exported);
}
SET_UP take_view(void) { view = base + 1; }
SET_UP take_inner(void) { inner = view + 1, table[0] = 3; }
SET_UP round_up(void) { rounded = ((uintptr_t)exported + 7) & ~(uintptr_t)7; }
SET_UP hand_over(double *memory) { part = memory; }
static int note(const void *key, const void *element) { return found = (double *)element, 0; }
SET_UP search(void) { searched = calloc(2, sizeof *searched), qsort(searched, 2, sizeof *searched, note); }

static double forwards(double x) { return base[1] = x * x, view[0] * table[0] * x; }
static double backwards(double x) { return inner[0] = x * x, base[2] * table[0] * x; }
static double as_integer(double x) { return exported[0] = 3 * x * x, *(double *)rounded * x; }
static double by_parameter(double x) { return kept[1] = 3 * x * x, part[0] * x; }
static double by_callback(double x) { return searched[0] = searched[1] = 3 * x * x, *found * x; }

int main(void) {
  allocate(), take_view(), take_inner(), round_up(), hand_over(kept + 1), search();
  double slopes[] = {__adjoin_autodiff((void *)forwards, 2.0), __adjoin_autodiff((void *)backwards, 2.0),
                     __adjoin_autodiff((void *)as_integer, 2.0), __adjoin_autodiff((void *)by_parameter, 2.0),
                     __adjoin_autodiff((void *)by_callback, 2.0)};
  int wrong = 0;
  for (int i = 0; i < 5; i++) printf("%g\n", slopes[i]), wrong += slopes[i] != 36;
  return wrong;
}
