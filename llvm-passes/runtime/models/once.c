// `pthread_once` and `std::call_once`, in any derivative. See `src/prepare/once.rs`.
#include "rule.h"

// These are the states of glibc's flag.
enum { RUNNING = 1, DONE = 2 };

ROLES(claim_once, "...")
WITHOUT_SWEEPS(claim_once)
bool RULED(claim_once)(atomic_int *flag) {
  for (int seen = 0; !atomic_compare_exchange_strong(flag, &seen, RUNNING); seen = 0, sched_yield())
    if (seen & DONE) return false;
  return true;
}

ROLES(finish_once, "...")
WITHOUT_SWEEPS(finish_once)
void RULED(finish_once)(atomic_int *flag) { atomic_store(flag, DONE), wake_waiters(flag, __INT_MAX__); }

int MODEL(once_in_c)(atomic_int *flag, void (*work)(void)) {
  if (CALL_RULED(claim_once)(flag)) work(), CALL_RULED(finish_once)(flag);
  return 0;
}

int MODEL(once_in_closure)(atomic_int *flag, void (*work)(void *), void *closure) {
  if (CALL_RULED(claim_once)(flag)) work(closure), CALL_RULED(finish_once)(flag);
  return 0;
}

// std::call_once passes its work in a variable of the thread's.
extern _Thread_local void (*_ZSt11__once_call)(void);
int MODEL(once_in_cpp)(atomic_int *flag, void *proxy) { return MODEL(once_in_c)(flag, _ZSt11__once_call); }
