// The crate pulp, and so faer, loads or stores part of a vector by jumping to one of a table of routines. To find which
// 32-bit lanes a routine moves, it is tried on a vector of ones.
#include "rule.h"

#ifdef __x86_64__
#define JUMP(before, after, memory)                                                                                    \
  __asm__ volatile(before "lea 2f(%%rip), %%rcx\n jmp *%0\n 2:\n" after                                                \
                   :: "r"(routine), "a"(memory), "r"(is_store ? ones : moved) : "rcx", "xmm0", "xmm1", "memory")

ROLES(lanes_of_jump, "...; repeatable")
WITHOUT_SWEEPS(lanes_of_jump)
uint32_t RULED(lanes_of_jump)(void *routine, bool is_store, int lanes) {
  uint32_t ones[16], moved[16] = {0}, found = 0;
  memset(ones, 0xff, sizeof ones);
  if (is_store && lanes == 16) JUMP("vmovups (%2), %%zmm0\n", "", moved);
  else if (is_store) JUMP("vmovups (%2), %%ymm0\n", "", moved);
  else if (lanes == 16) JUMP("", "vmovups %%zmm0, (%2)", ones);
  else JUMP("", "vmovups %%ymm0, (%2)", ones);
  for (int lane = 0; lane < lanes; lane++) found |= (moved[lane] & 1) << lane;
  return found;
}
#endif
