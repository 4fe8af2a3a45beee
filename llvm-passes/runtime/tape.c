// The tape: a bump allocator over chunks that are kept between calls, since page faults cost more than stores.
#include "tape.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CHUNK = 1 << 16, LARGEST_GROWTH = 1 << 26, KEPT_BYTES = 1 << 29, IDLE_TAPES = 64 };

// Not thread-local, which a JIT or an unloadable library could not clean up.
_Atomic(Tape *) __adjoin_idle_tapes[IDLE_TAPES];
atomic_size_t __adjoin_last_peak;

__attribute__((cold, noinline)) _Noreturn void __adjoin_stop(const char *message) {
  fprintf(stderr, "adjoin: %s\n", message);
  abort();
}

static _Noreturn void out_of_memory(size_t bytes) {
  char message[96];
  snprintf(message, sizeof message, "out of memory: cannot allocate %zu bytes for the tape", (NativeSize)bytes);
  __adjoin_stop(message);
}

NOINLINE void *__adjoin_zeros(size_t bytes) {
  void *memory = calloc(bytes, 1);
  if (!memory) out_of_memory(bytes);
  return memory;
}

static void free_chunks(Chunk *chunk) {
  for (Chunk *next; chunk; chunk = next) {
    next = chunk->next;
    free(chunk);
  }
}

// Moves on to a chunk that has room.
__attribute__((cold, noinline)) void __adjoin_grow(Tape *tape, size_t bytes) {
  size_t used = used_bytes(tape);
  if (tape->leader) acquire_lock(&tape->leader->lock);
  Chunk **link = tape->current ? &tape->current->next : &tape->first;
  while (*link && (size_t)((*link)->end - (*link)->bytes) < bytes) {
    Chunk *small = *link;
    *link = small->next;
    free(small);
  }
  if (!*link) {
    size_t size = used < FIRST_CHUNK ? FIRST_CHUNK : used < LARGEST_GROWTH ? used : LARGEST_GROWTH;
    if (size < bytes) size = bytes;
    Chunk *chunk = size <= PTRDIFF_MAX - sizeof(Chunk) ? malloc(sizeof(Chunk) + size) : NULL;
    if (!chunk) out_of_memory(size);
    chunk->next = NULL;
    chunk->end = chunk->bytes + size;
    *link = chunk;
  }
  if (tape->leader) release_lock(&tape->leader->lock);
  tape->current = *link;
  tape->next = tape->current->bytes;
  tape->end = tape->current->end;
  tape->origin = (uintptr_t)tape->next - used;
}

// Aligned to 8 bytes, which `bytes` must be a multiple of.
__attribute__((always_inline)) void *__adjoin_reserve(Tape *tape, size_t bytes) {
  if (__builtin_expect((size_t)(tape->end - tape->next) < bytes, 0)) __adjoin_grow(tape, bytes);
  char *start = tape->next;
  tape->next = start + bytes;
  return start;
}

// Room for `last + 1` records.
__attribute__((always_inline)) void *__adjoin_reserve_records(Tape *tape, size_t last, size_t size) {
  size_t most = PTRDIFF_MAX / 2 / size;
  return __adjoin_reserve(tape, (((last < most ? last : most) + 1) * size + 7) & ~(size_t)7);
}

// Code that writes no tape only counts its records.
INLINE void *__adjoin_count(Tape *tape, size_t bytes) { return tape->origin -= bytes, NULL; }
INLINE void *__adjoin_count_records(Tape *tape, size_t last, size_t size) { return __adjoin_count(tape, (last + 1) * size); }

// A variable or a shadow that must outlive the forward sweep. No two share an address.
__attribute__((always_inline)) void *__adjoin_reserve_object(Tape *tape, size_t bytes, size_t alignment) {
  size_t padded = bytes <= PTRDIFF_MAX ? (bytes + alignment) & ~(size_t)7 : PTRDIFF_MAX;
  char *start = __adjoin_reserve(tape, padded);
  return start + (-(uintptr_t)start & (alignment - 1));
}

__attribute__((always_inline)) void __adjoin_defer_free(Tape *tape, void (*release)(void *, size_t, size_t),
                                                        void *pointer, size_t first, size_t second) {
  Deferred *entry = __adjoin_reserve(tape, sizeof *entry);
  *entry = (Deferred){tape->deferred, release, pointer, first, second};
  tape->deferred = entry;
}

__attribute__((always_inline)) void __adjoin_reserve_globals(Tape *tape, size_t bytes) {
  tape->globals = memset(__adjoin_reserve_object(tape, bytes, 16), 0, bytes);
}

INLINE void __adjoin_expect_threads(Tape *tape) { tape->has_threads = true; }

__attribute__((always_inline)) char *__adjoin_globals(Tape *tape) { return tape->globals; }

// An entry without a function is a write to make again.
NOINLINE void __adjoin_run_deferred(Tape *tape, const Deferred *until, int redoes) {
  for (; tape->deferred != until; tape->deferred = tape->deferred->earlier) {
    Deferred *entry = tape->deferred;
    if (entry->release && entry->pointer) entry->release(entry->pointer, entry->first, entry->second);
    if (!entry->release && redoes) put_back(entry->pointer, (const void *)entry->first, entry->second);
  }
}

__attribute__((always_inline)) void __adjoin_mark(Tape *tape, Mark *mark) {
  if (!tape->current) __adjoin_grow(tape, 0);
  *mark = (Mark){tape->current, tape->next, tape->origin, tape->deferred};
}

__attribute__((always_inline)) void __adjoin_rewind(Tape *tape, const Mark *mark) {
  if (used_bytes(tape) > tape->peak) tape->peak = used_bytes(tape);
  if (tape->deferred != mark->deferred) __adjoin_run_deferred(tape, mark->deferred, 0);
  tape->current = mark->current, tape->next = mark->next, tape->end = mark->current->end, tape->origin = mark->origin;
}

__attribute__((always_inline)) size_t __adjoin_used(const Tape *tape) { return used_bytes(tape); }

static bool has_chunk_with(const Tape *tape, const void *pointer) {
  for (Chunk *chunk = tape->first; chunk; chunk = chunk->next)
    if ((uintptr_t)pointer - (uintptr_t)chunk->bytes < (uintptr_t)(chunk->end - chunk->bytes)) return 1;
  return 0;
}

// One thread may free what another has made.
NOINLINE int __adjoin_holds(const Tape *tape, const void *pointer) {
  if (has_chunk_with(tape, pointer)) return 1;
  Tape *leader = tape->leader;
  if (leader) acquire_lock(&leader->lock);
  bool is_found = leader && leader->store && has_chunk_with(leader->store, pointer);
  for (const Tape *other = leader ? leader : tape->helper; other && !is_found; other = other->helper)
    is_found = has_chunk_with(other, pointer);
  if (leader) release_lock(&leader->lock);
  return is_found;
}

// Frees a shadow along with its object, unless it is on the tape or is the object itself.
NOINLINE void __adjoin_defer_shadow_free(Tape *tape, void (*release)(void *, size_t, size_t), void *shadow,
                                         size_t first, size_t second, void *primal) {
  if (shadow != primal && !__adjoin_holds(tape, shadow)) __adjoin_defer_free(tape, release, shadow, first, second);
}

// A path that throws frees the function's objects and knows nothing of their shadows. So the tape has a list of those.
NOINLINE __attribute__((malloc)) void *__adjoin_allocate_shadow(Tape *tape, size_t bytes) {
  Listed *head = bytes <= PTRDIFF_MAX ? malloc(sizeof *head + bytes) : NULL;
  if (!head) return NULL;
  *head = (Listed){tape->listed, &tape->listed};
  if (head->next) head->next->link = &head->next;
  return (tape->listed = head) + 1;
}

NOINLINE void __adjoin_free_shadow(void *shadow) {
  if (!shadow) return;
  Listed *head = (Listed *)shadow - 1;
  if ((*head->link = head->next)) head->next->link = head->link;
  free(head);
}

NOINLINE Tape *__adjoin_begin(void) {
  for (int i = 0; i < IDLE_TAPES; i++) {
    if (!atomic_load_explicit(&__adjoin_idle_tapes[i], memory_order_relaxed)) continue;
    Tape *tape = atomic_exchange(&__adjoin_idle_tapes[i], NULL);
    if (tape) return tape;
  }
  return new_tape();
}

__attribute__((always_inline)) void __adjoin_record_peak(size_t bytes) {
  atomic_store_explicit(&__adjoin_last_peak, bytes, memory_order_relaxed);
}

NOINLINE Attachment *__adjoin_attached(Tape *tape, const void *key, size_t bytes, void (*drop)(Attachment *)) {
  for (Attachment *known = tape->attachments; known; known = known->next)
    if (known->key == key) return known;
  Attachment *added = __adjoin_zeros(bytes);
  *added = (Attachment){tape->attachments, key, drop};
  return tape->attachments = added;
}

static void empty(Tape *tape) {
  __adjoin_run_deferred(tape, NULL, 1);
  for (Attachment *at = tape->attachments, *next; at; at = next) next = at->next, at->drop(at), free(at);
  if (tape->pages) __adjoin_drop_side_pages(tape);
  while (tape->listed) __adjoin_free_shadow(tape->listed + 1);
  if (tape->planes) __adjoin_drop_side_planes(tape);
  if (tape->has_caches) {
    Caches *caches = caches_of(tape);
    __adjoin_forget_touches(tape), __adjoin_drop_plane(&caches->redone_bytes);
    memset(caches, 0, sizeof *caches);
  }
  if (tape->store) empty(tape->store);
  if (tape->helper) empty(tape->helper);
  size_t kept = 0;
  Chunk **link = &tape->first;
  while (*link && (kept += (size_t)((*link)->end - (*link)->bytes)) <= KEPT_BYTES) link = &(*link)->next;
  free_chunks(*link);
  *link = NULL;
  *tape = (Tape){.first = tape->first, .store = tape->store, .helper = tape->helper};
}

static void destroy(Tape *tape) {
  if (!tape) return;
  destroy(tape->store), destroy(tape->helper);
  free_chunks(tape->first);
  free(tape);
}

NOINLINE void __adjoin_end(Tape *tape) {
  size_t peak = used_bytes(tape) > tape->peak ? used_bytes(tape) : tape->peak;
  __adjoin_record_peak(peak + (tape->store ? used_bytes(tape->store) : 0));
  empty(tape);
  for (int i = 0; i < IDLE_TAPES; i++) {
    Tape *none = NULL;
    if (atomic_compare_exchange_strong(&__adjoin_idle_tapes[i], &none, tape)) return;
  }
  destroy(tape);
}

NativeSize __adjoin_tape_peak(void) { return atomic_load_explicit(&__adjoin_last_peak, memory_order_relaxed); }

void __adjoin_release_tapes(void) {
  for (int i = 0; i < IDLE_TAPES; i++) destroy(atomic_exchange(&__adjoin_idle_tapes[i], NULL));
  __adjoin_release_stacks();
}
