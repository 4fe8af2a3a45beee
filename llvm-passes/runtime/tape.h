// The state of one running derivative. Generated code holds a pointer to it and nothing else, so
// derivatives may run on several threads at once, and inside each other.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef struct Chunk {
  struct Chunk *next;
  char *end;
  _Alignas(16) char bytes[];
} Chunk;

// A free that waits until the reverse sweep has passed.
typedef struct Deferred {
  struct Deferred *earlier;
  void (*release)(void *, size_t, size_t);
  void *pointer;
  size_t first, second;
} Deferred;

typedef struct SidePage {
  uintptr_t key;
  char *bytes;
} SidePage;

// Tape memory is handed out in order, never moved, and taken back all at once.
typedef struct Tape {
  char *next, *end;
  Chunk *first, *current;
  size_t used_before_current;
  Deferred *deferred;
  // The shadows of globals, one after another.
  char *globals;
  // An open-addressed table of the pages that side.c keeps.
  SidePage *pages;
  size_t page_capacity, page_count;
  // Stands in for the derivative of memory that has none.
  _Alignas(16) char nowhere[16];
} Tape;

_Noreturn void __adjoin_stop(const char *message);
void *__adjoin_zeros(size_t bytes);
void __adjoin_drop_side_pages(Tape *tape);
