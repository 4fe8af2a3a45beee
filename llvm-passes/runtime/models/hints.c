// What models ask of the engine: see model.h. These are weak, so that their calls are left as they are written.
#include "model.h"

__attribute__((weak, noinline)) void __adjoin_refuse_if(bool condition, const char *cause) {
  if (condition) stop(cause);
}

__attribute__((weak, noinline)) bool __adjoin_is_known(__attribute__((unused)) int value) { return false; }
