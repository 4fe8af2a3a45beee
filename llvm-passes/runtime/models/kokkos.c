// What Kokkos keeps out of its headers, and active data reaches. See `src/prepare/kokkos.rs`.
#include <string.h>

#include "model.h"

// `deep_copy` of contiguous views.
void MODEL(_ZN6Kokkos4Impl27hostspace_parallel_deepcopyEPvPKvl)(void *to, const void *from, ptrdiff_t bytes) {
  memcpy(to, from, (size_t)bytes);
}

// A view's memory belongs to a record, which counts references. The library still makes the record, with its label, but
// for no elements. Those get a block that the engine sees allocated and freed.
typedef struct Record Record;
typedef struct Header Header;
typedef void Release(Record *);
typedef void Construct(Record *, const void *space, const void *label, size_t bytes, Release *);
typedef Record *Decrement(Record *);

struct Record {
  const struct { Release *get_label, *destroy; } *methods;
  Header *header;
  size_t bytes;
  Release *release;
};

// It comes before the elements. The library's own has a longer label in place of the last two fields.
struct Header {
  Record *record;
  char label[128 - 3 * sizeof(void *)];
  Header *original;
  Release *release;
};

void _ZdlPv(void *);

static Header *restore(Record *record) {
  Header *header = record->header;
  record->header = header->original, record->bytes = sizeof *header;
  return header;
}

// For a view that outlives the derivative.
void INSPECTS(kokkos_release)(Record *record) {
  Header *header = restore(record);
  header->release(record), free(header);
}

static void keep(Record *record) {}

void INSPECTS(kokkos_construct)(Construct *construct, Record *record, const void *space, const void *label, Release *release, Header *header) {
  construct(record, space, label, 0, CALL_INSPECTS(kokkos_release));
  *header = *record->header;
  header->label[sizeof header->label - 1] = 0, header->original = record->header, header->release = release;
}

// Says whether the record's memory is now the caller's to free.
bool INSPECTS(kokkos_drop)(Decrement *decrement, Record *record) {
  if (record->release != CALL_INSPECTS(kokkos_release) && record->release != keep) return decrement(record), false;
  record->release = keep;
  if (decrement(record)) return record->release = CALL_INSPECTS(kokkos_release), false;
  size_t bytes = record->bytes;
  Header *header = restore(record);
  record->methods->destroy(record);
  // The reverse sweep may load these again.
  return record->header = header, record->bytes = bytes, true;
}

void MODEL(kokkos_construct)(Construct *construct, Record *record, const void *space, const void *label, size_t bytes, Release *release) {
  Header *header = aligned_alloc(64, (sizeof *header + bytes + 63) / 64 * 64);
  if (!header) stop("out of memory");
  CALL_INSPECTS(kokkos_construct)(construct, record, space, label, release, header);
  record->header = header, record->bytes = sizeof *header + bytes;
}

Record *MODEL(kokkos_decrement)(Decrement *decrement, Record *record) {
  if (!CALL_INSPECTS(kokkos_drop)(decrement, record)) return record;
  return free(record->header), _ZdlPv(record), NULL;
}
