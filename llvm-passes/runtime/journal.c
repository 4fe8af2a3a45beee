// The results of calls and accesses that a replay must not make again.
#include "checkpoint.h"

// If a call was made before, gives its result. Otherwise the caller makes it, and reports the result.
NOINLINE int __adjoin_recall(Tape *tape, uint64_t *result) {
  if (tape->journal_position == tape->journal.count) return 0;
  return *result = ITEMS(uint64_t, tape->journal)[tape->journal_position++], 1;
}

NOINLINE void __adjoin_remember(Tape *tape, uint64_t result) {
  if (tape->first_sweep) PUSH(tape, uint64_t, tape->journal) = result, tape->journal_position++;
}

// The same for the load of a flag, which an inner loop may poll. A run of equal results takes two entries: the result,
// and how often it came again. Any other entry, or a snapshot, ends the run.
INLINE int __adjoin_recall_poll(Tape *tape, uint64_t *result) {
  if (tape->polls_left) tape->polls_left--;
  else if (tape->journal_position == tape->journal.count) return 0;
  else tape->polls_left = ITEMS(uint64_t, tape->journal)[(tape->journal_position += 2) - 1];
  return *result = ITEMS(uint64_t, tape->journal)[tape->journal_position - 2], 1;
}

NOINLINE void __adjoin_start_polls(Tape *tape, uint64_t result) {
  __adjoin_remember(tape, result), __adjoin_remember(tape, 0);
  tape->open_polls = tape->journal.count;
}

INLINE void __adjoin_remember_poll(Tape *tape, uint64_t result) {
  if (!tape->first_sweep) return;
  uint64_t *entries = tape->journal.items;
  size_t end = tape->open_polls;
  if (end && end == tape->journal.count && entries[end - 2] == result) entries[end - 1]++;
  else __adjoin_start_polls(tape, result);
}
