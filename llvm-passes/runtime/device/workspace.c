// Memory for what a thread or a block cannot hold itself.
#include <stdint.h>

// The caller sets this before a launch. docs/gpu.md describes it.
struct workspace {
  char *start;
  uint64_t bytes, used, only_measures;
};

_Noreturn void __adjoin_device_stop(const char *message);

__attribute__((always_inline)) _Bool __adjoin_device_only_measures(struct workspace *all) { return all->only_measures; }

// Null in a launch that only measures.
__attribute__((always_inline)) char *__adjoin_device_reserve(struct workspace *all, uint64_t bytes) {
  bytes = (bytes + 15) & -16;
  uint64_t at = __scoped_atomic_fetch_add(&all->used, bytes, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
  if (all->only_measures) return 0;
  if (at + bytes > all->bytes) __adjoin_device_stop("the workspace is too small");
  return all->start + at;
}

// A place twice as large, which starts with the same words.
__attribute__((always_inline)) char *__adjoin_device_grow(struct workspace *all, char *full, uint64_t bytes) {
  char *larger = __adjoin_device_reserve(all, 2 * bytes);
  if (!larger) return 0;
  _Pragma("nounroll") for (uint64_t at = 0; at < bytes / 8; at++) ((uint64_t *)larger)[at] = ((uint64_t *)full)[at];
  return larger;
}
