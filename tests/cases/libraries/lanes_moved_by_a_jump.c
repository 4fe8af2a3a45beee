// Loads three of four doubles as the Rust crate pulp does, by a jump to a routine in assembly.
// run: clang-22 -mavx2 -masm=intel $AD $INC $O -g $F -lm -o $T/a && $T/a
#include <immintrin.h>
#include "case.h"

void load_three(void);
__asm__(".intel_syntax noprefix\n.text\nload_three: vmovups xmm0, [rax]\n vmovsd xmm1, [rax + 16]\n vinsertf128 ymm0, ymm0, xmm1, 1\n jmp rcx");

static double f(const double *x) {
  register __m256d loaded __asm__("ymm0"), spare __asm__("ymm1");
  long back;
  __asm__ volatile("lea rcx, [rip + 2f]\njmp %3\n2:" : "=&c"(back), "=x"(loaded), "=x"(spare) : "r"(load_three), "a"(x) : "memory");
  __m256d squares = loaded * loaded;
  return squares[0] * squares[1] + squares[2] + squares[3];
}
CASE(f, 0.7, 1.3, -0.4, 0.9)
