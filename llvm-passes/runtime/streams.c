// Tests in linear time that the arrays which a loop passes over are apart.
#include "tape.h"

// The first `written` ranges must meet no other. `order` is a permutation, which is still sorted from the last call if
// the ranges have moved together, as rows do.
NOINLINE bool __adjoin_are_apart(const Range *ranges, unsigned char *order, size_t count, size_t written) {
  for (size_t i = 1; i < count; i++) {
    unsigned char moved = order[i];
    size_t place = i;
    for (; place && ranges[order[place - 1]].start > ranges[moved].start; place--) order[place] = order[place - 1];
    order[place] = moved;
  }
  const char *end_of_any = NULL, *end_of_written = NULL;
  for (size_t i = 0; i < count; i++) {
    const Range *range = &ranges[order[i]];
    if (range->start < (order[i] < written ? end_of_any : end_of_written)) return false;
    if (order[i] < written) end_of_written = range->end;
    if (range->end > end_of_any) end_of_any = range->end;
  }
  return true;
}

// A shorter loop is done before the test would be.
enum { FEWEST_TRIPS = 12 };

// `last` is the index of the loop's last iteration.
INLINE bool __adjoin_is_worth_vectors(size_t last, const Range *ranges, unsigned char *order, size_t count, size_t written) {
  return last >= FEWEST_TRIPS - 1 && __adjoin_are_apart(ranges, order, count, written);
}
