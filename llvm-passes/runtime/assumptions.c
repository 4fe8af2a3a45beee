// Tests for what the analysis assumed and could not prove.
#include <string.h>

#include "tape.h"

// Nothing lies this low, but the pointers of empty arrays may.
enum { LOWEST_ADDRESS = 4096 };

INLINE void __adjoin_require_apart(const char *pointer, const char *start, size_t bytes, const char *message) {
  if (__builtin_expect((uintptr_t)pointer - (uintptr_t)start < bytes, 0) && (uintptr_t)start >= LOWEST_ADDRESS)
    __adjoin_stop(message);
}

// A hash of the floats in some memory. `ends` marks their last bytes within each `period`. Past `most` periods, only
// a sample is taken.
NOINLINE __attribute__((no_sanitize("address", "memory"))) uint64_t
__adjoin_fingerprint(const char *start, size_t bytes, const char *ends, size_t period, size_t width, size_t most) {
  if ((uintptr_t)start < LOWEST_ADDRESS) return 0;
  uint64_t hash = 0;
  size_t step = period * (1 + bytes / period / most);
  for (size_t end = width - 1; end < period; end++) {
    for (size_t last = end; ends[end] && last < bytes; last += step) {
      uint64_t bits = 0;
      if (width >= sizeof bits) memcpy(&bits, start + last + 1 - sizeof bits, sizeof bits);
      else memcpy(&bits, start + last + 1 - width, width);
      hash = (hash ^ bits) * 0x9e3779b97f4a7c15u, hash ^= hash >> 29;
    }
  }
  return hash;
}

INLINE void __adjoin_require_same(uint64_t before, uint64_t after, const char *message) {
  if (__builtin_expect(before != after, 0)) __adjoin_stop(message);
}

// The bytes of an object that are known to be there.
typedef struct Extent {
  const char *start;
  size_t bytes;
} Extent;

INLINE void __adjoin_set_extent(Extent *extent, const char *start, size_t bytes) { *extent = (Extent){start, bytes}; }

// A null `start` stands for any.
INLINE void __adjoin_end_extent(Extent *extent, const char *start) {
  if (!start || extent->start == start) *extent = (Extent){0};
}

INLINE void __adjoin_lengthen_extent(Extent *extent, const char *start, size_t bytes) {
  if (bytes && start + bytes > extent->start + extent->bytes) extent->bytes = (size_t)(start + bytes - extent->start);
}

// For one object, so that whatever lies between two of its bytes is there too.
INLINE void __adjoin_widen_extent(Extent *extent, const char *start, size_t bytes) {
  if (!bytes) return;
  if (!extent->start) extent->start = start;
  if (start < extent->start) extent->bytes += (size_t)(extent->start - start), extent->start = start;
  __adjoin_lengthen_extent(extent, start, bytes);
}

// For what may be many objects. Keeps the latest run of bytes.
INLINE void __adjoin_follow_extent(Extent *extent, const char *start, size_t bytes) {
  if (bytes && (start > extent->start + extent->bytes || start + bytes < extent->start)) *extent = (Extent){0};
  __adjoin_widen_extent(extent, start, bytes);
}
