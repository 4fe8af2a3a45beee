// All that the runtime asks of an operating system, beyond C's library.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

// Generated code passes sizes and addresses as 64-bit words, whatever the machine.
typedef size_t NativeSize;
#if __SIZEOF_POINTER__ < 8
#pragma clang diagnostic ignored "-Wint-to-pointer-cast"
#pragma clang diagnostic ignored "-Warray-bounds"
#define size_t uint64_t
#define uintptr_t uint64_t
#undef SIZE_MAX
#undef UINTPTR_MAX
#define SIZE_MAX UINT64_MAX
#define UINTPTR_MAX UINT64_MAX
// A size that does not fit must fail, and not wrap.
static inline NativeSize native_size(size_t bytes) { return bytes > __SIZE_MAX__ ? __SIZE_MAX__ : bytes; }
#define malloc(bytes) malloc(native_size(bytes))
#define calloc(count, bytes) calloc(native_size(count), native_size(bytes))
#define realloc(old, bytes) realloc(old, native_size(bytes))
#define posix_memalign(result, alignment, bytes) posix_memalign(result, alignment, native_size(bytes))
#endif

// POSIX.
int sched_yield(void);
void *tsearch(const void *, void **, int (*)(const void *, const void *));
void *tfind(const void *, void *const *, int (*)(const void *, const void *));
void *tdelete(const void *, void **, int (*)(const void *, const void *));

static inline uint64_t nanoseconds_now(void) {
  struct Time {
    int64_t seconds;
    long nanoseconds;
  } time;
  int timespec_get(struct Time *, int);
  timespec_get(&time, 1);
  return (uint64_t)time.seconds * 1000000000 + (uint64_t)time.nanoseconds;
}

#if defined(__linux__)

int *__errno_location(void);
static inline int *error_number(void) { return __errno_location(); }
static inline void set_rounding_mode(int mode) { __builtin_set_flt_rounds(mode); }

// Address space, of which only the pages that are touched become memory. Null if there is none.
static inline void *reserve_pages(size_t bytes) {
  enum { READ_AND_WRITE = 3, PRIVATE = 2, ANONYMOUS = 0x20, NO_RESERVE = 0x4000 };
  void *mmap(void *, size_t, int, int, int, long);
  void *start = mmap(NULL, bytes, READ_AND_WRITE, PRIVATE | ANONYMOUS | NO_RESERVE, -1, 0);
  return start == (void *)-1 ? NULL : start;
}

static inline void release_pages(void *start, size_t bytes) {
  int munmap(void *, size_t);
  munmap(start, bytes);
}

static inline void forbid_page(void *start) {
  int mprotect(void *, size_t, int);
  mprotect(start, 1, 0);
}

static inline size_t stack_size_limit(void) {
  enum { STACK = 3 };
  int getrlimit(int, void *);
  size_t soft_and_hard[2] = {0};
  getrlimit(STACK, soft_and_hard);
  return soft_and_hard[0];
}

#ifdef __aarch64__
enum { FUTEX = 98, MUTEX_BYTES = 48 };
#else
enum { FUTEX = 202, MUTEX_BYTES = 40 };
#endif
long syscall(long, ...);

// Wakes some of the threads that a library has put to sleep on a word.
static inline long wake_waiters(void *word, int most) {
  enum { WAKE_IN_PROCESS = 129 };
  return syscall(FUTEX, word, WAKE_IN_PROCESS, most);
}

// Sleeps while a word holds a value, until a time of the monotonic clock or, if that is null, for so many seconds.
static inline long sleep_on(void *word, int value, const void *deadline, long seconds) {
  enum { WAIT_FOR = 128, WAIT_UNTIL = 137 };
  const long limit[2] = {seconds, 0};
  return deadline ? syscall(FUTEX, word, WAIT_UNTIL, value, deadline, NULL, -1) : syscall(FUTEX, word, WAIT_FOR, value, limit);
}

// The definition that the program's own hides, if it is linked dynamically.
__attribute__((weak)) void *dlsym(void *, const char *);
#define next_definition(name) (dlsym ? dlsym((void *)-1, name) : NULL)

#elif defined(__wasm__)

extern _Thread_local int errno;
static inline int *error_number(void) { return &errno; }
// There is only one.
static inline void set_rounding_mode(int mode) {}

// Only stacks fit here, and those need not be zero.
static inline void *reserve_pages(size_t bytes) {
  void *start;
  return posix_memalign(&start, 1 << 16, bytes) ? NULL : start;
}

static inline void release_pages(void *start, size_t bytes) { free(start); }
static inline void forbid_page(void *start) {}
static inline size_t stack_size_limit(void) { return 0; }
#define next_definition(name) NULL

#endif
