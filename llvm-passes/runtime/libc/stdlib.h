// These headers declare what the runtime uses of C's library, so that it builds for a target whose own are not installed.
#pragma once
#include <stddef.h>

void *malloc(__SIZE_TYPE__), *calloc(__SIZE_TYPE__, __SIZE_TYPE__), *realloc(void *, __SIZE_TYPE__);
void *aligned_alloc(__SIZE_TYPE__, __SIZE_TYPE__);
int posix_memalign(void **, __SIZE_TYPE__, __SIZE_TYPE__);
void free(void *);
_Noreturn void abort(void);
char *getenv(const char *);
int atoi(const char *);
unsigned long long strtoull(const char *, char **, int);
void qsort(void *, __SIZE_TYPE__, __SIZE_TYPE__, int (*)(const void *, const void *));

#define abs __builtin_abs
#define labs __builtin_labs
#define llabs __builtin_llabs
