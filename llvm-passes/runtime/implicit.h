// The Jacobian of a residual by its unknowns, at a solution. models/implicit.c says how it gives derivatives.
#pragma once
#include "sparse.h"

typedef struct System System;

// Does no work yet. The residual may be run again at `u` until the system is closed.
System *__adjoin_open_system(const Field *residual, const double *u, const char *place);
void __adjoin_close_system(System *system);
// Makes an open system last until it is released as well, and says how many bytes that takes. `tape` may be null.
size_t __adjoin_keep_system(Tape *tape, System *system);
void __adjoin_release_system(void *system, size_t, size_t);
// Stops the program if it fails.
void __adjoin_solve_system(Tape *tape, System *system, bool is_transposed, double *b);
