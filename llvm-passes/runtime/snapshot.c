// The state of a checkpointed loop: the memory that it has touched, and the objects that it carries from one
// iteration to the next.
#include "checkpoint.h"

// Heads each block of the store.
typedef struct Spare {
  struct Spare *next;
  size_t bytes;
} Spare;

NOINLINE void *__adjoin_grab(Tape *tape, size_t bytes) {
  for (Spare **link = &tape->spares, *spare; (spare = *link); link = &spare->next)
    if (spare->bytes >= bytes && spare->bytes / 2 <= bytes) return *link = spare->next, spare + 1;
  Spare *block = __adjoin_reserve_object(store_of(tape), sizeof *block + bytes, 16);
  block->bytes = bytes;
  return block + 1;
}

static void give_back(Tape *tape, void *block) {
  Spare *spare = (Spare *)block - 1;
  spare->next = tape->spares, tape->spares = spare;
}

NOINLINE void *__adjoin_push(Tape *tape, List *list, size_t size) {
  if (list->count == list->capacity) {
    list->capacity = list->capacity ? 2 * list->capacity : 16;
    void *items = __adjoin_grab(tape, list->capacity * size);
    if (list->items) memcpy(items, list->items, list->count * size), give_back(tape, list->items);
    list->items = items;
  }
  return (char *)list->items + list->count++ * size;
}

NOINLINE void __adjoin_give_back_loop(Tape *tape, Loop *loop) {
  for (size_t i = 0; i < loop->blocks.count; i++) give_back(tape, ITEMS(void *, loop->blocks)[i]);
  void *parts[] = {loop->blocks.items, loop->pieces.items, loop->runs.items,  loop->reads.items,
                   loop->segments.items, loop->inputs,     loop->state,       loop};
  for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
    if (parts[i]) give_back(tape, parts[i]);
}

NOINLINE bool __adjoin_is_carried_by(const Loop *loop, const char *address) {
  for (size_t i = loop->slabs.count; i--;)
    if (address >= ITEMS(Range, loop->slabs)[i].start && address < ITEMS(Range, loop->slabs)[i].end) return true;
  return false;
}

// Notes an object that is allocated once, so that a loop can take it whole and track no access to it.
NOINLINE void __adjoin_note_object(Tape *tape, size_t number, char *start, size_t bytes) {
  while (tape->objects.count <= number) PUSH(tape, Range, tape->objects) = (Range){0};
  if (start) ITEMS(Range, tape->objects)[number] = (Range){start, start + bytes};
}

static char *save(char *at, const void *from, size_t bytes) {
  return (char *)(bytes == sizeof(double) ? memcpy(at, from, sizeof(double)) : memcpy(at, from, bytes)) + bytes;
}

static char *load(char *at, void *to, size_t bytes) { return memcpy(to, at, bytes), at + bytes; }

static char *restore(char *at, void *to, size_t bytes) {
  if (bytes == sizeof(double)) put_back(to, at, sizeof(double));
  else put_back(to, at, bytes);
  return at + bytes;
}

NOINLINE void __adjoin_take_snapshot(Tape *tape, Loop *loop, size_t segment) {
  if (segment && !loop->merged) __adjoin_merge_pieces(tape, loop);
  // At the first segment, every piece is as it was found.
  size_t pieces = segment ? loop->frozen = loop->pieces.count : 0, runs = pieces ? loop->runs.count : 0;
  size_t bytes = sizeof(Snapshot) + loop->state_bytes, live = 0;
  Carried **carried = loop->carried.items;
  for (size_t i = 0; i < runs; i++) bytes += ITEMS(Piece, loop->runs)[i].bytes;
  for (size_t i = loop->merged; i < pieces; i++) bytes += ITEMS(Piece, loop->pieces)[i].bytes;
  for (size_t i = 0; i < loop->carried.count; i++)
    if (carried[i]->is_live) live++, bytes += sizeof *carried + carried[i]->capacity;
  Snapshot *snapshot = __adjoin_grab(tape, bytes);
  *snapshot = (Snapshot){loop->snapshots, segment, tape->journal_position, tape->polls_left, pieces, live};
  tape->open_polls = 0;
  char *at = save(snapshot->bytes, loop->state, loop->state_bytes);
  for (Piece *run = loop->runs.items; runs--; run++) at = save(at, run->address, run->bytes);
  for (size_t i = loop->merged; i < pieces; i++) at = save(at, ITEMS(Piece, loop->pieces)[i].address, ITEMS(Piece, loop->pieces)[i].bytes);
  for (size_t i = 0; i < loop->carried.count; i++)
    if (carried[i]->is_live) at = save(save(at, &carried[i], sizeof *carried), carried[i] + 1, carried[i]->capacity);
  loop->snapshots = snapshot, loop->snapshot_count++;
  if (bytes > loop->snapshot_bytes) loop->snapshot_bytes = bytes;
}

NOINLINE void __adjoin_drop_snapshot(Tape *tape, Loop *loop, Snapshot **link) {
  Snapshot *snapshot = *link;
  *link = snapshot->earlier, loop->snapshot_count--;
  give_back(tape, snapshot);
}

// Goes back to the latest snapshot.
NOINLINE void __adjoin_restore_snapshot(Tape *tape, Loop *loop) {
  Snapshot *snapshot = loop->snapshots;
  char *at = load(snapshot->bytes, loop->state, loop->state_bytes);
  for (size_t i = 0; snapshot->pieces && i < loop->runs.count; i++)
    at = restore(at, ITEMS(Piece, loop->runs)[i].address, ITEMS(Piece, loop->runs)[i].bytes);
  for (size_t i = snapshot->pieces ? loop->merged : 0; i < loop->pieces.count; i++) {
    Piece piece = ITEMS(Piece, loop->pieces)[i];
    if (i < snapshot->pieces) at = restore(at, piece.address, piece.bytes);
    else restore(piece.initial, piece.address, piece.bytes);
  }
  for (size_t i = 0; i < loop->carried.count; i++) ITEMS(Carried *, loop->carried)[i]->is_live = false;
  for (size_t i = 0; i < snapshot->carried; i++) {
    Carried *object;
    at = load(at, &object, sizeof object);
    at = load(at, object + 1, object->capacity);
    object->is_live = true;
  }
  tape->journal_position = snapshot->journal_position, tape->polls_left = snapshot->polls_left;
}

// Free objects of one size and one layout.
typedef struct Pool {
  size_t capacity, layout;
  Carried *first;
} Pool;

static size_t pool_for(Tape *tape, Loop *loop, size_t capacity, size_t layout) {
  for (size_t i = 0; i < loop->pools.count; i++)
    if (ITEMS(Pool, loop->pools)[i].capacity == capacity && ITEMS(Pool, loop->pools)[i].layout == layout) return i;
  PUSH(tape, Pool, loop->pools) = (Pool){capacity, layout};
  return loop->pools.count - 1;
}

static Carried *new_carried(Tape *tape, Loop *loop, size_t capacity, size_t pool) {
  size_t bytes = sizeof(Carried) + 2 * capacity;
  Range *slab = loop->slabs.count ? &ITEMS(Range, loop->slabs)[loop->slabs.count - 1] : NULL;
  if (!slab || (size_t)(slab->end - loop->slab_next) < bytes) {
    size_t size = bytes + (slab ? (size_t)(slab->end - slab->start) : 1 << 14);
    loop->slab_next = __adjoin_reserve_object(store_of(tape), size, sizeof(Carried));
    PUSH(tape, Range, loop->slabs) = (Range){loop->slab_next, loop->slab_next + size};
  }
  Carried *object = (Carried *)loop->slab_next;
  loop->slab_next += bytes;
  *object = (Carried){.capacity = capacity, .pool = pool};
  memset((char *)(object + 1) + capacity, 0, capacity);
  return PUSH(tape, Carried *, loop->carried) = object;
}

// Allocates an object that may outlive its iteration. A replay gets the same address, and with it the
// adjoints that later iterations have left in the shadow. A snapshot puts back the pointers there, so an
// address that has had some is used again only for the same `layout`.
NOINLINE void *__adjoin_carry(Tape *tape, size_t bytes, size_t alignment, size_t layout, void **shadow) {
  Loop *loop = tape->first_sweep;
  uint64_t address;
  if (!__adjoin_recall(tape, &address)) {
    if (bytes > PTRDIFF_MAX / 8) __adjoin_stop("out of memory: cannot allocate an object on the tape");
    if (!loop) {
      if (!bytes) bytes = 1;
      if (shadow) *shadow = memset(__adjoin_reserve_object(tape, bytes, 16), 0, bytes);
      char *object = (char *)__adjoin_reserve_object(tape, alignment + bytes, alignment) + alignment;
      return ((size_t *)object)[-1] = bytes, object;
    }
    unsigned size = 64 - (unsigned)__builtin_clzll((bytes > 64 ? bytes : 64) - 1);
    size_t pool = pool_for(tape, loop, (size_t)1 << size, layout);
    Carried *object = ITEMS(Pool, loop->pools)[pool].first;
    if (object) ITEMS(Pool, loop->pools)[pool].first = object->next;
    else object = new_carried(tape, loop, (size_t)1 << size, pool);
    // It counts towards the length of the segment.
    tape->origin -= 2 * object->capacity;
    PUSH(tape, Carried *, loop->allocations) = object;
    __adjoin_remember(tape, address = (uintptr_t)object);
  }
  Carried *object = (Carried *)(uintptr_t)address;
  object->is_live = true;
  if (shadow) *shadow = (char *)(object + 1) + object->capacity;
  return object + 1;
}

// What `realloc` may copy of an object from `__adjoin_carry`. Zero for any other.
NOINLINE size_t __adjoin_carried_bytes(const Tape *tape, const char *pointer) {
  if (__adjoin_holds(tape, pointer)) return ((const size_t *)pointer)[-1];
  return tape->store && __adjoin_holds(tape->store, pointer) ? ((const Carried *)pointer - 1)->capacity : 0;
}

// An address is used again only in a later segment, since the reverse of this one may still read it.
NOINLINE void __adjoin_recycle(Loop *loop) {
  for (Carried *object; (object = loop->dying);) {
    Carried **list = &ITEMS(Pool, loop->pools)[object->pool].first;
    loop->dying = object->next, object->next = *list, *list = object;
  }
}

// A free of what may be carried, on the tape, or from an allocator. The last waits, and happens once.
NOINLINE void __adjoin_release(Tape *tape, void (*release)(void *, size_t, size_t), char *pointer, size_t first,
                               size_t second) {
  if (!pointer || __adjoin_holds(tape, pointer)) return;
  if (tape->store && __adjoin_holds(tape->store, pointer)) {
    Carried *object = (Carried *)pointer - 1;
    Loop *loop = tape->first_sweep;
    object->is_live = false;
    if (loop && __adjoin_is_carried_by(loop, pointer)) object->next = loop->dying, loop->dying = object;
    return;
  }
  uint64_t nothing;
  if (__adjoin_recall(tape, &nothing)) return;
  __adjoin_defer_free(store_of(tape), release, pointer, first, second);
  __adjoin_remember(tape, 0);
}
