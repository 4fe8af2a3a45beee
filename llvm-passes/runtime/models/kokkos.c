// What Kokkos keeps out of its headers, and active data reaches.
#include <string.h>

#include "model.h"

// `deep_copy` of contiguous views.
void MODEL(_ZN6Kokkos4Impl27hostspace_parallel_deepcopyEPvPKvl)(void *to, const void *from, ptrdiff_t bytes) {
  memcpy(to, from, (size_t)bytes);
}
