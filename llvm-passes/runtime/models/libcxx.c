// What libc++ keeps out of its headers, and active data reaches.
#include "model.h"

// A heap sort. Equal floats may come in any order, as they do in libc++.
#define SORT(letter, T)                                                                                                \
  void MODEL(_ZNSt3__16__sortIRNS_6__lessI##letter##letter##EEP##letter##EEvT0_S5_T_)(T *x, T *end, void *less) {      \
    for (ptrdiff_t count = end - x, start = count / 2; count > 1;) {                                                   \
      T held = x[start > 0 ? --start : --count];                                                                       \
      ptrdiff_t at = start;                                                                                            \
      if (count < end - x) x[count] = x[0];                                                                            \
      for (ptrdiff_t child; (child = 2 * at + 1) < count; at = child) {                                                \
        child += child + 1 < count && x[child] < x[child + 1];                                                         \
        if (!(held < x[child])) break;                                                                                 \
        x[at] = x[child];                                                                                              \
      }                                                                                                                \
      x[at] = held;                                                                                                    \
    }                                                                                                                  \
  }
SORT(f, float) SORT(d, double) SORT(e, long double)

// The counts are one less than the owners.
typedef struct Counts {
  const struct { void (*destroy[2])(struct Counts *), (*on_no_owner)(struct Counts *), *deleter, (*on_no_weak_owner)(struct Counts *); } *methods;
  long owners, weak_owners;
} Counts;

void MODEL(_ZNSt3__119__shared_weak_count14__release_weakEv)(Counts *counts) {
  if (!__atomic_fetch_sub(&counts->weak_owners, 1, __ATOMIC_ACQ_REL)) counts->methods->on_no_weak_owner(counts);
}

Counts *MODEL(_ZNSt3__119__shared_weak_count4lockEv)(Counts *counts) {
  for (long seen = __atomic_load_n(&counts->owners, __ATOMIC_SEQ_CST); seen != -1;)
    if (__atomic_compare_exchange_n(&counts->owners, &seen, seen + 1, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) return counts;
  return NULL;
}

void MODEL(_ZNSt3__119__shared_weak_countD2Ev)(Counts *counts) {}
void MODEL(_ZNSt3__114__shared_countD2Ev)(Counts *counts) {}
