// A loan gives an array of the derivatives of some floats: their shadow or, if they are their own, a copy from the
// side table. Taking it back stores what has become of that copy.
#pragma once
#include "side.h"

void *__adjoin_lend(Tape *tape, char *shadow, char *primal, size_t bytes, unsigned kind, int is_reverse, int is_written);
void __adjoin_take_back(Tape *tape, char *shadow, char *primal, size_t bytes, unsigned kind, int is_reverse,
                        int is_written, char *lent);
