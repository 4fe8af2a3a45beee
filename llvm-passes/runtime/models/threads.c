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
void IN_TURN(_ZNSt3__16threadD1Ev)(uintptr_t *thread) { if (*thread) abort(); }

void _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(void *);

// libstdc++'s futures. A result starts with its methods, and the exception that stands in for it.
void MODEL(_ZNSt13__future_base12_Result_baseC2Ev)(void **result) { result[1] = NULL; }
void MODEL(_ZNSt13__future_base12_Result_baseD2Ev)(void **result) {
  if (result[1]) _ZNSt15__exception_ptr13exception_ptr10_M_releaseEv(result + 1);
}

// glibc's mutex says who holds it. Threads outside the derivative may hold it too.
typedef struct {
  int lock, count, owner;
} Mutex;

int pthread_mutex_trylock(Mutex *), pthread_mutex_lock(Mutex *), gettid(void);

ROLES(lock_in_turn, "...")
WITHOUT_SWEEPS(lock_in_turn)
int RULED(lock_in_turn)(Mutex *mutex) {
  if (!pthread_mutex_trylock(mutex)) return 0;
  if (mutex->owner == gettid()) MODEL(in_turn_wait)();
  return pthread_mutex_lock(mutex);
}

int IN_TURN(pthread_mutex_lock)(Mutex *mutex) { return CALL_RULED(lock_in_turn)(mutex); }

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
void RULED(finish_once)(atomic_int *flag) { atomic_store(flag, DONE), wake_waiters(flag); }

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
