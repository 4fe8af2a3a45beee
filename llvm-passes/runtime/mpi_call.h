// What mpi_call.c, mpi_message.c and mpi_collective.c share.
//
// Every message of floats has a derivative, whatever its buffers hold. The datatype alone decides that,
// so a send and its receive agree even if they were compiled apart.
#pragma once
#include "checkpoint.h"
#include "open_mpi.h"

// Bytes that MPI may be reading or writing. They are never the program's own, which a checkpoint may restore.
typedef struct Parcel {
  struct Parcel *next;
  Request request;
  // Of an adjoint that came before its turn.
  Comm comm;
  int peer, tag;
  _Alignas(16) char bytes[];
} Parcel;

// What a running derivative has under way.
typedef struct Exchange {
  Tape *tape;
  bool is_forward_mode;
  // Messages that were started and not yet waited for, in that order.
  Call *pending;
  size_t put_off_count;
  // Forward mode uses its records again.
  Call *spare;
  Parcel *outbox, *early;
  // Added to the tag of a message, gives that of its adjoint.
  int adjoint_tags;
} Exchange;

// The record of one call. A wait shares that of its message.
struct Call {
  Arguments given;
  Exchange *exchange;
  bool is_put_off, has_arrived, is_settled, is_persistent;
  Parcel *parcel;
  // What was received, if a replay will ask for it, and what a minimum or maximum was given.
  char *received, *operands;
  // Among the pending or the spare records.
  Call *next;
  // The messages that a wait for this one settled, latest first, and the link of that list.
  Call *settled, *settled_before;
};

static inline size_t part_bytes(const Call *call) { return (size_t)call->given.count * call->given.extent; }

static inline void check(int status) {
  if (status) __adjoin_stop("an MPI call failed in differentiated code");
}

// A null shadow stands for zeros, and drops what it is given.
static inline void get_tangents(char *to, const char *shadow, size_t bytes) {
  if (shadow) memcpy(to, shadow, bytes);
}

static inline void set_tangents(char *shadow, const char *from, size_t bytes) {
  if (shadow) memcpy(shadow, from, bytes);
}

static inline void take_adjoints(char *to, char *shadow, size_t bytes) {
  if (shadow) memcpy(to, shadow, bytes), memset(shadow, 0, bytes);
}

void __adjoin_mpi_add_adjoints(const Call *call, char *shadow, const char *from, size_t bytes);
void *__adjoin_mpi_keep(Tape *tape, const void *data, size_t bytes);
void __adjoin_mpi_deliver(Call *call, const char *data);

void __adjoin_mpi_start(Call *message);
void __adjoin_mpi_wait(Call *message);
void __adjoin_mpi_reverse_wait(Call *message, char *target_shadow);
void __adjoin_mpi_reverse_start(Call *message, char *source_shadow);
void __adjoin_mpi_empty_outbox(Exchange *exchange, bool waits);

void __adjoin_mpi_collect(Call *collective);
void __adjoin_mpi_reverse_collect(Call *collective, char *target_shadow, char *source_shadow);

int MPI_Wait(Request *, Status *);
