// The part of libomp's binary interface that the runtime calls.
#pragma once
#include <stdint.h>

typedef struct Location {
  int32_t reserved, flags, more_reserved, length;
  const char *text;
} Location;

typedef void (*Outlined)(int *global_number, int *local_number, void *shared);

void __kmpc_fork_call(const Location *, int, Outlined, ...);
void __kmpc_push_num_threads(const Location *, int, int);
void __kmpc_barrier(const Location *, int);
int __kmpc_global_thread_num(const Location *);
int omp_get_thread_num(void), omp_get_num_threads(void), omp_get_max_threads(void), omp_get_dynamic(void);
int omp_get_active_level(void), omp_get_max_active_levels(void);
void omp_set_dynamic(int), omp_set_max_active_levels(int), omp_get_schedule(unsigned *kind, int *chunk);
