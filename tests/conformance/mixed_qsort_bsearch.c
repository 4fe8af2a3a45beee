// Sorts records and pointers with qsort, searches with bsearch, and grows a table with realloc.
#include "case.h"

typedef struct { int key; float rough; double value; char name[5]; } Entry;
static volatile int count = 11;

static int by_key(const void *a, const void *b) { return ((const Entry *)a)->key - ((const Entry *)b)->key; }
static int by_value(const void *a, const void *b) { return (**(double **)a > **(double **)b) - (**(double **)a < **(double **)b); }

static double f(const double *x) {
  int n = count;
  Entry *table = NULL;
  for (int i = 0; i < n; i++) {
    table = realloc(table, (i + 1) * sizeof *table);
    table[i] = (Entry){i * 7 % n, 0.5f * i, sin(x[i % 3] * (i + 1))};
    snprintf(table[i].name, sizeof table[i].name, "e%d", i);
  }
  qsort(table, n, sizeof *table, by_key);
  double *order[n], sum = 0;
  for (int i = 0; i < n; i++) order[i] = &table[i].value;
  qsort(order, n, sizeof *order, by_value);
  for (int i = 0; i < n; i++) {
    Entry *found = bsearch(&(Entry){i}, table, n, sizeof *table, by_key);
    sum += *order[i] * found->value * (found->rough + strlen(found->name));
  }
  free(table);
  return sum;
}
CASE(f, 0.5, 1.2, 0.7)
