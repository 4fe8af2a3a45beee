// How to ask side.c for a derivative.
#pragma once
#include "tape.h"

// A `how` is a kind, as in the engine's `FloatKind`, with the flags of emit/memory.rs.
enum { HALF, BFLOAT, FLOAT, DOUBLE, EXTENDED, QUAD, POINTERS, DIRECTIONS };
enum { KIND = 7, SIDE_IF_UNSHADOWED = 8, CHECK_ALIGNMENT = 16, ABSENT = 32, IS_NOT_ADDED = 64 };

void *__adjoin_locate(Tape *tape, unsigned how, char *shadow, const char *primal);
Tape *__adjoin_direction(Tape *tape, size_t direction);
char *__adjoin_plane_cells(Tape *tape, unsigned kind, const char *start, size_t bytes, bool create);
void __adjoin_clear_planes(Tape *tape, unsigned kind, const char *start, size_t bytes);
