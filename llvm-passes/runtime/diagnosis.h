// What the two halves of the diagnosis share. src/diagnosis/mod.rs says what it does.
#pragma once
#include "tape.h"

enum { TWINS_IN_PAGE = 512 };

// For each byte that the function has written: what it wrote, and the twin of that.
typedef struct TwinPage {
  struct TwinPage *next;
  uintptr_t number;
  unsigned char is_written[TWINS_IN_PAGE], seen[TWINS_IN_PAGE], twin[TWINS_IN_PAGE];
} TwinPage;

// The generated code has slots of its own after the first 128 bytes.
typedef struct {
  Attachment head;
  const Tape *tape;
  TwinPage **buckets;
  size_t bucket_count, page_count;
} Diagnosis;

// By how much of its size an input is nudged.
static const double NUDGE = 1e-6, SINGLE_NUDGE = 1e-3;

// A replay repeats what has been watched, from memory whose twins are gone.
static inline bool is_replaying(const Diagnosis *diagnosis) { return diagnosis->tape->replaying_loops; }

bool __adjoin_diagnose_is_written(Diagnosis *diagnosis, const void *address);
void __adjoin_drop_twins(Attachment *diagnosis);
