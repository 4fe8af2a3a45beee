// Split mode: a forward half returns a handle, from which the reverse half runs later.
#include "tape.h"

#include <stdlib.h>
#include <string.h>

// Takes the address of each parameter's derivative, and then that of the seed.
typedef void (*Reverse)(void *saved, void **derivatives);

// From malloc, since programs for Enzyme may pass it to `free`.
typedef struct {
  Tape *tape;
  Reverse reverse;
  // Stands for the parameters' types and activities.
  uint64_t signature;
  // The inputs of the reverse sweep.
  _Alignas(16) char saved[];
} Handle;

Tape *__adjoin_begin(void);
NOINLINE Handle *__adjoin_begin_split(Reverse reverse, uint64_t signature, size_t saved_bytes) {
  Handle *handle = __adjoin_zeros(sizeof *handle + saved_bytes);
  *handle = (Handle){__adjoin_begin(), reverse, signature};
  return handle;
}

__attribute__((always_inline)) Tape *__adjoin_tape_of(Handle *handle) { return handle->tape; }
__attribute__((always_inline)) void *__adjoin_saved_by(Handle *handle) { return handle->saved; }

NOINLINE void __adjoin_end_forward_half(Tape *tape) { __adjoin_record_peak(held_bytes(tape)); }

NOINLINE void __adjoin_free_tape(Handle *handle) {
  if (handle) __adjoin_end(handle->tape);
  free(handle);
}

// Copies the chunks that were in use at the mark to `copy`, or back from it. Without a copy, only measures them.
static size_t copy_chunks(Tape *tape, const Mark *mark, char *copy, int restores) {
  size_t total = 0;
  for (Chunk *chunk = tape->first;; chunk = chunk->next) {
    size_t bytes = (size_t)((chunk == mark->current ? mark->next : chunk->end) - chunk->bytes);
    if (copy) memcpy(restores ? chunk->bytes : copy + total, restores ? copy + total : chunk->bytes, bytes);
    total += bytes;
    if (chunk == mark->current) return total;
  }
}

// What a tape holds, for as long as a reverse sweep changes it.
typedef struct Backup {
  Mark mark;
  char *bytes;
} Backup;

static Backup back_up(Tape *tape) {
  Backup backup;
  __adjoin_mark(tape, &backup.mark);
  backup.bytes = __adjoin_zeros(copy_chunks(tape, &backup.mark, NULL, 0) + 1);
  copy_chunks(tape, &backup.mark, backup.bytes, 0);
  return backup;
}

static void restore(Tape *tape, Backup backup) {
  __adjoin_run_deferred(tape, backup.mark.deferred, 1);
  __adjoin_rewind(tape, &backup.mark);
  copy_chunks(tape, &backup.mark, backup.bytes, 1);
  free(backup.bytes);
}

// A reverse sweep leaves adjoints in the shadows on the tape, and uses up snapshots. So each thread's tape is put back.
static void reverse_and_restore(Handle *handle, void **derivatives, Tape *tape) {
  if (!tape) return handle->reverse(handle->saved, derivatives);
  Backup own = back_up(tape), store = tape->unreversed ? back_up(tape->store) : (Backup){0};
  const Tape before = *tape;
  reverse_and_restore(handle, derivatives, tape->helper);
  restore(tape, own);
  if (before.unreversed) {
    restore(tape->store, store);
    tape->unreversed = before.unreversed, tape->spares = before.spares, tape->objects = before.objects;
    tape->journal = before.journal, tape->journal_position = before.journal_position;
  }
  if (tape->pages) __adjoin_drop_side_pages(tape);
  tape->pages = NULL, tape->page_capacity = tape->page_count = 0;
  __adjoin_drop_side_planes(tape);
}

NOINLINE void __adjoin_finish_split(Handle *handle, uint64_t signature, void **derivatives, int keeps_tape) {
  if (!handle) __adjoin_stop("the reverse half of a derivative is given no tape");
  if (handle->signature != signature)
    __adjoin_stop("the two halves of a derivative differ in their function or their markers");
  reverse_and_restore(handle, derivatives, keeps_tape ? handle->tape : NULL);
  if (!keeps_tape) __adjoin_free_tape(handle);
}

__attribute__((always_inline)) void __adjoin_require_same_shadow(const void *first, const void *second) {
  if (first != second) __adjoin_stop("this tape holds addresses in a shadow, so its reverse half must be given the same shadow");
}
