// See `src/prepare/rust_threads.rs`.
#include "in_turn.h"

// Rust's thread is handed a counted reference to itself, of which its parent still has one, and a boxed closure.
typedef struct {
  atomic_size_t *references;
  void *closure;
  const struct { void *drop; size_t size, alignment; void (*run)(void *); } *methods;
} RustStart;

void *MODEL(rust_thread_start)(RustStart *boxed) {
  RustStart start = *boxed;
  free(boxed), atomic_fetch_sub(start.references, 1);
  start.methods->run(start.closure);
  return free(start.closure), NULL;
}

long INSPECTS(futex_wake)(void *word, int most) { return wake_waiters(word, most); }
long MODEL(futex_wake)(void *word, int most) { return CALL_INSPECTS(futex_wake)(word, most); }

// Only a thread outside the derivative can end such a wait, and nothing says whether one will.
long INSPECTS(futex_wait)(void *word, int value, const void *deadline, int is_in_turn) {
  enum { PATIENCE = 10 };
  uint64_t start = nanoseconds_now();
  long result = sleep_on(word, value, deadline, is_in_turn ? PATIENCE : __INT_MAX__);
  if (is_in_turn && !deadline && nanoseconds_now() - start >= PATIENCE * 1000000000ull) stop_waiting();
  return result;
}

long MODEL(futex_wait)(void *word, int value, const void *deadline, int is_in_turn) { return CALL_INSPECTS(futex_wait)(word, value, deadline, is_in_turn); }
