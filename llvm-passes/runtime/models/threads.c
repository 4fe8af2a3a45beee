// Threads that a differentiated function starts. Each runs to its end as soon as it is started, which is one of the orders
// that the program allows. `src/prepare/threads.rs` puts IN_TURN(name) in place of `name`.
#include "rule.h"

#define IN_TURN(name) MODEL(in_turn_##name)

void MODEL(in_turn_wait)(void) { stop("a thread waits for another, but inside a derivative each runs to its end when it is started"); }

// A thread's handle is the odd address of its result. Those of the C library are even.
static uintptr_t handle_for(void *result) {
  void **cell = allocate_or_stop(sizeof *cell);
  return *cell = result, (uintptr_t)cell + 1;
}

SPECIALISED void *take_result(uintptr_t handle) {
  if (!(handle & 1)) stop("a thread that was started outside the derivative is joined inside it");
  void **cell = (void **)(handle - 1), *result = *cell;
  return free(cell), result;
}

int IN_TURN(pthread_create)(uintptr_t *thread, void *attributes, void *(*work)(void *), void *data) { return *thread = handle_for(work(data)), 0; }
int IN_TURN(pthread_detach)(uintptr_t thread) { return take_result(thread), 0; }

int IN_TURN(pthread_join)(uintptr_t thread, void **result) {
  void *found = take_result(thread);
  if (result) *result = found;
  return 0;
}

int IN_TURN(thrd_create)(uintptr_t *thread, int (*work)(void *), void *data) { return *thread = (uintptr_t)(unsigned)work(data) << 1 | 1, 0; }
int IN_TURN(thrd_join)(uintptr_t thread, int *result) { return result ? *result = (int)(thread >> 1), 0 : 0; }

// libstdc++'s std::thread holds a handle, and hands its work over in a unique_ptr.
typedef struct Work {
  const struct { void (*destroy)(struct Work *), (*delete)(struct Work *), (*run)(struct Work *); } *methods;
} Work;

void IN_TURN(_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)(uintptr_t *thread, Work **owner, void *unused) {
  Work *work = *owner;
  *owner = NULL, *thread = 1;
  __typeof__(work->methods) methods = work->methods;
  methods->run(work), methods->delete(work);
}

void IN_TURN(_ZNSt6thread4joinEv)(uintptr_t *thread) {
  if (*thread != 1) stop("a thread that was started outside the derivative is joined inside it");
  *thread = 0;
}

void IN_TURN(_ZNSt6thread6detachEv)(uintptr_t *thread) { IN_TURN(_ZNSt6thread4joinEv)(thread); }
void IN_TURN(_ZNSt6thread6_StateD2Ev)(Work *work) {}

void IN_TURN(_ZNSt3__16thread4joinEv)(uintptr_t *thread) { take_result(*thread), *thread = 0; }
void IN_TURN(_ZNSt3__16thread6detachEv)(uintptr_t *thread) { take_result(*thread), *thread = 0; }

// libc++ leaves a list of what to do at a thread's end with the thread, which here never ends.
void _ZNSt3__115__thread_structD1Ev(void *), _ZdlPv(void *);
int MODEL(in_turn_end_at_once)(unsigned key, void *list) { return _ZNSt3__115__thread_structD1Ev(list), _ZdlPv(list), 0; }

void IN_TURN(_ZNSt3__16threadD1Ev)(uintptr_t *thread) { if (*thread) abort(); }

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
  if (is_in_turn && !deadline && nanoseconds_now() - start >= PATIENCE * 1000000000ull) MODEL(in_turn_wait)();
  return result;
}

long MODEL(futex_wait)(void *word, int value, const void *deadline, int is_in_turn) { return CALL_INSPECTS(futex_wait)(word, value, deadline, is_in_turn); }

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
  if (!(shared->state & DEFERRED)) MODEL(in_turn_wait)();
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

// glibc's mutex says who holds it. Threads outside the derivative may hold it too.
typedef struct {
  int lock, count, owner;
} Mutex;

int pthread_mutex_trylock(Mutex *), pthread_mutex_lock(Mutex *), gettid(void);

int INSPECTS(lock_in_turn)(Mutex *mutex) {
  if (!pthread_mutex_trylock(mutex)) return 0;
  if (mutex->owner == gettid()) MODEL(in_turn_wait)();
  return pthread_mutex_lock(mutex);
}

int IN_TURN(pthread_mutex_lock)(Mutex *mutex) { return CALL_INSPECTS(lock_in_turn)(mutex); }
void IN_TURN(_ZNSt3__15mutex4lockEv)(Mutex *mutex) { CALL_INSPECTS(lock_in_turn)(mutex); }

// The rest are for any derivative. These are the states of glibc's flag.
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

bool IN_TURN(_ZNSt28__atomic_futex_unsigned_base19_M_futex_wait_untilEPjjbNSt6chrono8durationIlSt5ratioILl1ELl1EEEENS2_IlS3_ILl1ELl1000000000EEEE)(void) {
  return MODEL(in_turn_wait)(), true;
}
