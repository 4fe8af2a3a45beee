// A model is a body for a library routine that has no IR. Where differentiated code calls the undefined
// symbol NAME, the engine calls MODEL(NAME) instead and differentiates through it like user code.
//
// Two rules hold for all of them. A branch never drops a dependence: a shortcut for a zero argument would
// give the right value and the wrong derivative. And floats and pointers are never handled as integers.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

#define MODEL(name) MODEL_OF_EXPANDED(name)
#define MODEL_OF_EXPANDED(name) __adjoin_model_##name

// For helpers that the engine does not look into. They run once, and what they write means nothing to a derivative.
#define INSPECTS(name) __attribute__((weak, noinline)) __adjoin_inspects_##name
#define CALL_INSPECTS(name) __adjoin_inspects_##name

// For helpers whose arguments select a variant, so that the memory analysis sees only the one in use.
#define SPECIALISED static inline __attribute__((always_inline))

__attribute__((noreturn, cold)) static inline void stop(const char *cause) {
  fprintf(stderr, "adjoin: in differentiated code: %s\n", cause);
  abort();
}

// For what a model does not support. The build fails where the engine finds the condition to hold, and otherwise the
// program stops where it does.
void __adjoin_refuse_if(bool condition, const char *cause);

// Whether a value is a constant once the model has been inlined.
__attribute__((const)) bool __adjoin_is_known(int value);

SPECIALISED void *allocate_or_stop(size_t bytes) {
  void *memory = malloc(bytes ? bytes : 1);
  if (!memory) stop("out of memory");
  return memory;
}
