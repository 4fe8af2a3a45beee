// A static pool whose free slots hold links where live ones hold floats, with tagged pointers.
#include <stdint.h>
#include "case.h"

typedef union Slot { union Slot *next_free; struct { double value; uintptr_t link; } live; } Slot;
static Slot pool[8], *free_list;

static void release(Slot *slot) { slot->next_free = free_list, free_list = slot; }
static uintptr_t push(uintptr_t list, double value, int is_negated) {
  Slot *slot = free_list;
  free_list = slot->next_free;
  slot->live.value = value, slot->live.link = list;
  return (uintptr_t)slot | is_negated;
}

static double f(const double *x) {
  free_list = NULL;
  for (int i = 0; i < 8; i++) release(&pool[i]);
  double sum = x[0];
  for (int round = 0; round < 3; round++) {
    uintptr_t list = 0;
    for (int i = 0; i < 4 + round; i++) list = push(list, x[i % 3] * cos(sum), i & 1);
    while (list) {
      Slot *slot = (Slot *)(list & ~(uintptr_t)1);
      sum = 0.8 * sum + (list & 1 ? -0.5 : 1) * slot->live.value;
      list = slot->live.link;
      release(slot);
    }
  }
  return sum;
}
CASE(f, 0.5, 1.2, 0.7)
