// qsort and bsearch. glibc's qsort is stable in practice and programs come to depend on that, so this one is too.
#include "model.h"

typedef int Compare(const void *, const void *);
typedef int CompareInContext(const void *, const void *, void *);

SPECIALISED void merge_sort(char *base, size_t count, size_t size, void *compare, bool has_context, void *context) {
  if (count < 2) return;
  char *merged = allocate_or_stop(count * size);
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t start = 0; start + run < count; start += 2 * run) {
      size_t middle = start + run, end = count - middle < run ? count : middle + run;
      size_t left = start, right = middle, taken = 0;
      // Once the left run is used up, the rest of the right one is already in place.
      while (left < middle) {
        bool right_first = false;
        if (right < end) {
          const char *a = base + left * size, *b = base + right * size;
          right_first = (has_context ? ((CompareInContext *)compare)(a, b, context) : ((Compare *)compare)(a, b)) > 0;
        }
        size_t next = right_first ? right++ : left++;
        __builtin_memcpy(merged + taken++ * size, base + next * size, size);
      }
      __builtin_memcpy(base + start * size, merged, taken * size);
    }
  }
  free(merged);
}

void MODEL(qsort)(void *base, size_t count, size_t size, Compare *compare) {
  merge_sort(base, count, size, compare, false, NULL);
}

void MODEL(qsort_r)(void *base, size_t count, size_t size, CompareInContext *compare, void *context) {
  merge_sort(base, count, size, compare, true, context);
}

void *MODEL(bsearch)(const void *key, void *base, size_t count, size_t size, Compare *compare) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    char *element = (char *)base + middle * size;
    int order = compare(key, element);
    if (order == 0) return element;
    if (order < 0) high = middle;
    else low = middle + 1;
  }
  return NULL;
}
