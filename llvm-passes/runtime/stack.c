// Keeps a derivative from overflowing a stack that is enough for its function: see emit/deep_recursion.rs and
// emit/large_variables.rs.
#include <stdio.h>
#include <stdlib.h>

#include "tape.h"

// A recursion may take this much of the stack that it starts on, and this much of each that it goes on to.
enum { FIRST_SHARE = 1 << 16, LATER_SHARE = 1 << 23 };
enum { USUAL_STACK = 1 << 23, LARGEST_STACK = 1 << 30, IDLE_STACKS = 64 };
// A recursion that has taken this many times the function's own stack is taken to have no end.
enum { MOST_GROWTH = 256 };
// The low bits of a limit count the stacks that are under way.
enum { COUNT_MASK = 4095 };

// At the top of a mapping. Below the recursion's share is as much as a thread has, for what the deepest call calls.
typedef struct {
  _Alignas(64) char *start;
  size_t reserve;
} Stack;

typedef void (*Relay)(void *packed, uintptr_t limit);

_Atomic(Stack *) __adjoin_idle_stacks[IDLE_STACKS];

void set_stack_pointer(void *) __asm__("llvm.stackrestore.p0");

static void unmap(Stack *stack) {
  if (stack) release_pages(stack->start, stack->reserve + LATER_SHARE);
}

static Stack *take_stack(void) {
  for (int i = 0; i < IDLE_STACKS; i++) {
    if (!atomic_load_explicit(&__adjoin_idle_stacks[i], memory_order_relaxed)) continue;
    Stack *stack = atomic_exchange(&__adjoin_idle_stacks[i], NULL);
    if (stack) return stack;
  }
  size_t reserve = USUAL_STACK, allowed = stack_size_limit();
  while (reserve < allowed && reserve < LARGEST_STACK) reserve *= 2;
  for (; reserve >= USUAL_STACK; reserve /= 2) {
    char *start = reserve_pages(reserve + LATER_SHARE);
    if (!start) continue;
    forbid_page(start);
    Stack *stack = (Stack *)(start + reserve + LATER_SHARE) - 1;
    *stack = (Stack){start, reserve};
    return stack;
  }
  __adjoin_stop("out of memory: cannot allocate a stack for a deep recursion");
}

static void give_back(Stack **stack) {
  for (int i = 0; i < IDLE_STACKS; i++) {
    Stack *none = NULL;
    if (atomic_compare_exchange_strong(&__adjoin_idle_stacks[i], &none, *stack)) return;
  }
  unmap(*stack);
}

void __adjoin_release_stacks(void) {
  for (int i = 0; i < IDLE_STACKS; i++) unmap(atomic_exchange(&__adjoin_idle_stacks[i], NULL));
}

// The array of unknown length makes this frame hang from the frame pointer. So a return, an exception and a debugger
// all find their way back to the old stack, on any machine.
__attribute__((noinline, optnone)) static void call_from(void *top, Relay relay, void *packed, uintptr_t limit) {
  volatile size_t length = 1;
  volatile char anchor[length];
  anchor[0] = 0;
  set_stack_pointer(top);
  relay(packed, limit);
}

NOINLINE void __adjoin_call_on_new_stack(Relay relay, void *packed, uintptr_t old_limit) {
  __attribute__((cleanup(give_back))) Stack *stack = take_stack();
  size_t count = (old_limit & COUNT_MASK) + 1;
  if (count > COUNT_MASK || count > MOST_GROWTH * (stack->reserve / LATER_SHARE))
    __adjoin_stop("a recursion is too deep: raise the limit on the stack's size, if the recursion does end");
  call_from(stack, relay, packed, (uintptr_t)stack->start + stack->reserve + count);
}

INLINE uintptr_t __adjoin_first_stack_limit(const char *position) {
  return ((uintptr_t)position - FIRST_SHARE) & ~(uintptr_t)COUNT_MASK;
}

__attribute__((malloc, noinline)) void *__adjoin_allocate_variable(size_t bytes, size_t alignment) {
  void *memory;
  if (!posix_memalign(&memory, alignment < sizeof memory ? sizeof memory : alignment, bytes)) return memory;
  char message[96];
  snprintf(message, sizeof message, "out of memory: cannot allocate %zu bytes for a variable or its shadow", (NativeSize)bytes);
  __adjoin_stop(message);
}

INLINE void __adjoin_free_variable(void *memory) { free(memory); }

// A variable of variable length that is on the heap, and where the stack stood when it was made.
typedef struct Moved {
  struct Moved *earlier;
  void *memory;
  uintptr_t position;
} Moved;

NOINLINE Moved *__adjoin_note_variable(Moved *earlier, void *memory, const char *position) {
  Moved *moved = __adjoin_zeros(sizeof *moved);
  *moved = (Moved){earlier, memory, (uintptr_t)position};
  return moved;
}

NOINLINE Moved *__adjoin_free_moved(Moved *moved, const char *position) {
  for (Moved *earlier; moved && moved->position <= (uintptr_t)position; moved = earlier) {
    earlier = moved->earlier;
    free(moved->memory), free(moved);
  }
  return moved;
}

INLINE void *__adjoin_place_variable(Moved **list, void *on_stack, bool fits, size_t bytes, size_t alignment,
                                     const char *position) {
  if (__builtin_expect(fits, 1)) return on_stack;
  void *memory = __adjoin_allocate_variable(bytes, alignment);
  *list = __adjoin_note_variable(*list, memory, position);
  return memory;
}

// Frees those that end when the stack goes back to `position`.
INLINE void __adjoin_end_variables(Moved **list, const char *position) {
  if (__builtin_expect(*list != NULL, 0)) *list = __adjoin_free_moved(*list, position);
}
