// A library of a barrier and a lock.
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void meet(void) {
#pragma omp barrier
}

void take(void) { pthread_mutex_lock(&mutex); }
void give(void) { pthread_mutex_unlock(&mutex); }
