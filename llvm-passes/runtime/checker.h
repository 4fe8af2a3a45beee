// What the two halves of the checker share. src/checker/mod.rs says what it does.
#pragma once
#include "tape.h"

typedef enum {
  // Memory that the function has not written.
  UNTOUCHED,
  CONSTANT,
  // The start of a block that the function allocated. `site` is the number of the allocation.
  OWN_ADDRESS,
  // A byte of an argument with a shadow, or of what that points to. It may turn out to be anything.
  INPUT,
  // The last byte of a float that was computed from an active input.
  DERIVED,
} Kind;

// What is known about one byte.
typedef struct {
  // Where the analysis last failed to claim one of its formats.
  uint32_t site;
  uint8_t kind;
  // The formats of which it may be the last byte, and those of them that the analysis has dropped.
  uint8_t formats, dropped;
  // In memory, the byte itself. If that has changed, code that is not watched has written it.
  uint8_t seen;
} Label;

enum { ALL_FORMATS = 63, LABELS_IN_PAGE = 256 };

typedef struct LabelPage {
  struct LabelPage *next;
  uintptr_t number;
  Label labels[LABELS_IN_PAGE];
} LabelPage;

// One run of an allocation.
typedef struct {
  uintptr_t start, end;
  uint32_t object;
  // Whether the caller can reach it from an argument with a shadow, and whether it is declared inactive.
  bool is_output, is_inactive;
} Block;

// A declared allocator may carve its blocks out of another, so those have a tree of their own.
enum { ORDINARY, CARVED, TREES };

typedef struct {
  LabelPage **buckets;
  size_t bucket_count, page_count;
  void *trees[TREES];
} Labels;

// Null if the byte is untouched and `makes` is false.
Label *__adjoin_checker_label(Labels *labels, uintptr_t address, bool makes);
// Drops the labels of bytes that have changed behind the checker's back.
void __adjoin_checker_refresh(Labels *labels, uintptr_t address, size_t bytes);
void __adjoin_checker_forget(Labels *labels, uintptr_t address, size_t bytes);
Block *__adjoin_checker_block(Labels *labels, int tree, uintptr_t address);
// Replaces the blocks that it overlaps, whose end the checker has not seen.
void __adjoin_checker_add_block(Labels *labels, int tree, Block block);
void __adjoin_checker_drop_block(Labels *labels, int tree, Block *block);
void __adjoin_checker_drop_labels(Labels *labels);
