#pragma once
#include <stdio.h>
#include <stdlib.h>

#define MODEL(name) MODEL_OF_EXPANDED(name)
#define MODEL_OF_EXPANDED(name) __adjoin_model_##name

#define EXPECT(condition, ...)                                        \
  do {                                                                \
    if (!(condition)) {                                               \
      fprintf(stderr, "%s:%d: %s: ", __FILE__, __LINE__, #condition); \
      fprintf(stderr, __VA_ARGS__);                                   \
      exit(1);                                                        \
    }                                                                 \
  } while (0)
