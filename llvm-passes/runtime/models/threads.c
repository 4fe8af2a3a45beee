// Starting and joining threads that take turns, and their mutexes.
#include "in_turn.h"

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

// glibc's mutex says who holds it. Threads outside the derivative may hold it too.
typedef struct {
  int lock, count, owner;
} Mutex;

int pthread_mutex_trylock(Mutex *), pthread_mutex_lock(Mutex *), gettid(void);

int INSPECTS(lock_in_turn)(Mutex *mutex) {
  if (!pthread_mutex_trylock(mutex)) return 0;
  if (mutex->owner == gettid()) stop_waiting();
  return pthread_mutex_lock(mutex);
}

int IN_TURN(pthread_mutex_lock)(Mutex *mutex) { return CALL_INSPECTS(lock_in_turn)(mutex); }
void IN_TURN(_ZNSt3__15mutex4lockEv)(Mutex *mutex) { CALL_INSPECTS(lock_in_turn)(mutex); }
