// The futures of threads that take turns.
#include "in_turn.h"

void _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(void *);

// libstdc++'s futures. A result starts with its methods, and the exception that stands in for it.
void MODEL(_ZNSt13__future_base12_Result_baseC2Ev)(void **result) { result[1] = NULL; }
void MODEL(_ZNSt13__future_base12_Result_baseD2Ev)(void **result) {
  if (result[1]) _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(result + 1);
}

// libc++'s futures. No thread ever waits on the condition, so nothing is locked or told.
typedef struct Shared {
  const struct { void (*destroy[2])(struct Shared *), (*on_no_owner)(struct Shared *), (*execute)(struct Shared *); } *methods;
  long owners;
  void *exception;
  char mutex[MUTEX_BYTES], condition[48];
  unsigned state;
} Shared;

enum { HAS_VALUE = 1, READY = 4, DEFERRED = 8 };
#define SHARED(name) IN_TURN(_ZNSt3__117__assoc_sub_state##name)

void SHARED(4waitEv)(Shared *shared) {
  if (shared->state & READY) return;
  if (!(shared->state & DEFERRED)) stop_waiting();
  shared->state &= ~DEFERRED, shared->methods->execute(shared);
}

typedef struct {
  void *mutex;
  bool is_held;
} Lock;

void _ZNSt3__15mutex6unlockEv(void *);

void SHARED(10__sub_waitERNS_11unique_lockINS_5mutexEEE)(Shared *shared, Lock *lock) {
  if (!(shared->state & READY)) _ZNSt3__15mutex6unlockEv(lock->mutex), lock->is_held = false;
  SHARED(4waitEv)(shared);
}

void SHARED(9__executeEv)(Shared *shared) { stop("a future has no work to do"); }
void SHARED(12__make_readyEv)(Shared *shared) { shared->state |= READY; }
void SHARED(9set_valueEv)(Shared *shared) { shared->state |= HAS_VALUE | READY; }
void SHARED(13set_exceptionESt13exception_ptr)(Shared *shared, void **exception) { stop("a thread inside a derivative has thrown an exception"); }

void IN_TURN(_ZNSt3__16futureIvEC1EPNS_17__assoc_sub_stateE)(Shared **future, Shared *shared) { *future = shared, shared->owners++; }

void IN_TURN(_ZNSt3__16futureIvED1Ev)(Shared **future) {
  if (*future && !(*future)->owners--) (*future)->methods->on_no_owner(*future);
}

void IN_TURN(_ZNSt3__16futureIvE3getEv)(Shared **future) {
  SHARED(4waitEv)(*future), IN_TURN(_ZNSt3__16futureIvED1Ev)(future);
  *future = NULL;
}

void SHARED(16__on_zero_sharedEv)(Shared *shared) { shared->methods->destroy[1](shared); }

bool IN_TURN(_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE)(void) {
  return stop_waiting(), true;
}
