// The twins of what is in memory.
#include <stdlib.h>
#include <string.h>

#include "diagnosis.h"

static TwinPage **bucket_of(const Diagnosis *diagnosis, uintptr_t number) {
  return &diagnosis->buckets[(number * 0x9e3779b97f4a7c15 >> 32) & (diagnosis->bucket_count - 1)];
}

static void link_page(Diagnosis *diagnosis, TwinPage *page) {
  TwinPage **bucket = bucket_of(diagnosis, page->number);
  page->next = *bucket, *bucket = page;
}

static TwinPage *page_of(Diagnosis *diagnosis, uintptr_t address, bool makes) {
  uintptr_t number = address / TWINS_IN_PAGE;
  TwinPage *page = diagnosis->buckets ? *bucket_of(diagnosis, number) : NULL;
  while (page && page->number != number) page = page->next;
  if (page || !makes) return page;
  if (diagnosis->page_count++ == diagnosis->bucket_count) {
    TwinPage **old = diagnosis->buckets;
    size_t count = diagnosis->bucket_count;
    diagnosis->buckets = __adjoin_zeros((diagnosis->bucket_count = count ? 4 * count : 64) * sizeof *old);
    for (size_t i = 0; i < count; i++)
      for (TwinPage *at = old[i], *next; at; at = next) next = at->next, link_page(diagnosis, at);
    free(old);
  }
  page = __adjoin_zeros(sizeof *page);
  return page->number = number, link_page(diagnosis, page), page;
}

NOINLINE void __adjoin_drop_twins(Attachment *attachment) {
  Diagnosis *diagnosis = (Diagnosis *)attachment;
  for (size_t i = 0; i < diagnosis->bucket_count; i++)
    for (TwinPage *page = diagnosis->buckets[i], *next; page; page = next) next = page->next, free(page);
  free(diagnosis->buckets);
}

// Moves each float by an amount that depends on its place alone.
NOINLINE void __adjoin_diagnose_nudge(char *floats, uintptr_t place, size_t bytes, size_t width) {
  for (size_t at = width ? -place % width : bytes; at + width <= bytes && width; at += width) {
    uint64_t hash = (place + at + 1) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 29) * 0xbf58476d1ce4e5b9;
    double share = (hash >> 40 & 1 ? -1 : 1) * (0.5 + (double)(hash >> 41) * 0x1p-23), wide;
    float narrow;
    if (width == sizeof wide) {
      memcpy(&wide, floats + at, width), wide += NUDGE * share * (wide == 0 ? 1 : wide), memcpy(floats + at, &wide, width);
    } else {
      memcpy(&narrow, floats + at, width), narrow += SINGLE_NUDGE * share * (narrow == 0 ? 1 : narrow);
      memcpy(floats + at, &narrow, width);
    }
  }
}

// `width` is that of the floats which are inputs if they have not been written.
NOINLINE void __adjoin_diagnose_load(Diagnosis *diagnosis, size_t width, unsigned char *twin, const unsigned char *address, size_t bytes) {
  memcpy(twin, address, bytes);
  if (is_replaying(diagnosis)) return;
  __adjoin_diagnose_nudge((char *)twin, (uintptr_t)address, bytes, width);
  const TwinPage *page = NULL;
  for (size_t i = 0, unknown_until = 0; i < bytes; i++) {
    size_t at = (uintptr_t)(address + i) % TWINS_IN_PAGE;
    if (!i || !at) page = page_of(diagnosis, (uintptr_t)(address + i), false);
    if (!page || !page->is_written[at]) continue;
    // Code that is not watched has written here, so the whole word becomes a NaN.
    if (page->seen[at] != address[i]) {
      size_t start = i - (at % 8 < i ? at % 8 : i);
      unknown_until = i + 8 - at % 8, memset(twin + start, 0xff, i - start);
    }
    twin[i] = i < unknown_until ? 0xff : page->twin[at];
  }
}

NOINLINE void __adjoin_diagnose_store(Diagnosis *diagnosis, uintptr_t address, const char *value, const char *twin, size_t bytes) {
  for (size_t count; bytes && !is_replaying(diagnosis); address += count, value += count, twin += count, bytes -= count) {
    size_t at = address % TWINS_IN_PAGE;
    TwinPage *page = page_of(diagnosis, address, true);
    count = bytes < TWINS_IN_PAGE - at ? bytes : TWINS_IN_PAGE - at;
    memset(page->is_written + at, 1, count), memcpy(page->seen + at, value, count), memcpy(page->twin + at, twin, count);
  }
}

// These two run before the program's own write.
NOINLINE void __adjoin_diagnose_copy(Diagnosis *diagnosis, size_t width, char *to, const char *from, size_t bytes) {
  if (is_replaying(diagnosis)) return;
  unsigned char *twin = __adjoin_zeros(bytes + 1);
  __adjoin_diagnose_load(diagnosis, width, twin, (const unsigned char *)from, bytes);
  __adjoin_diagnose_store(diagnosis, (uintptr_t)to, from, (const char *)twin, bytes);
  free(twin);
}

NOINLINE void __adjoin_diagnose_fill(Diagnosis *diagnosis, char *to, int byte, size_t bytes) {
  char same[TWINS_IN_PAGE];
  memset(same, byte, sizeof same);
  for (size_t at = 0; at < bytes; at += sizeof same)
    __adjoin_diagnose_store(diagnosis, (uintptr_t)(to + at), same, same, bytes - at < sizeof same ? bytes - at : sizeof same);
}

NOINLINE bool __adjoin_diagnose_is_written(Diagnosis *diagnosis, const void *address) {
  const TwinPage *page = page_of(diagnosis, (uintptr_t)address, false);
  return page && page->is_written[(uintptr_t)address % TWINS_IN_PAGE];
}
