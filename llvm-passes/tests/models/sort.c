// Sorts and searches records with many equal keys, through libc and through the models.
#define _GNU_SOURCE
#include <string.h>

#include "expect.h"

__typeof__(qsort) MODEL(qsort);
__typeof__(qsort_r) MODEL(qsort_r);
__typeof__(bsearch) MODEL(bsearch);

typedef struct {
  int key, serial, filler;
} Record;

static int by_key(const void *a, const void *b) { return ((const Record *)a)->key - ((const Record *)b)->key; }
static int by_key_in_direction(const void *a, const void *b, void *direction) {
  return *(int *)direction * by_key(a, b);
}

// Ties are broken here, so that the expected order does not rest on libc's sort being stable.
static int stably(const void *a, const void *b, void *direction) {
  int order = by_key_in_direction(a, b, direction);
  return order ? order : ((const Record *)a)->serial - ((const Record *)b)->serial;
}

int main(void) {
  Record real[100], model[100];
  for (int count = 0; count <= 100; count++) {
    for (int direction = -1; direction <= 1; direction += 2) {
      for (int i = 0; i < count; i++) real[i] = model[i] = (Record){rand() % 20, i, rand()};
      qsort_r(real, count, sizeof *real, stably, &direction);
      if (direction == 1) MODEL(qsort)(model, count, sizeof *model, by_key);
      else MODEL(qsort_r)(model, count, sizeof *model, by_key_in_direction, &direction);
      EXPECT(!memcmp(real, model, count * sizeof *real), "%d records, direction %d", count, direction);
    }
    for (Record wanted = {.key = -1}; wanted.key <= 20; wanted.key++) {
      Record *found = MODEL(bsearch)(&wanted, real, count, sizeof *real, by_key);
      EXPECT(!found == !bsearch(&wanted, real, count, sizeof *real, by_key), "key %d", wanted.key);
      EXPECT(!found || found->key == wanted.key, "key %d", wanted.key);
    }
  }
}
