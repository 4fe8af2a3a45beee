// The part of Open MPI's binary interface that adjoin uses, so that building it needs no MPI, and the
// calls that models/mpi.c reduces MPI's routines to.
#pragma once
#include <stdbool.h>

#include "tape.h"

typedef struct Handle *Comm, *Datatype, *Op, *Request, *Group, *Info;

typedef struct Status {
  int source, tag, error, is_cancelled;
  size_t bytes;
} Status;

enum { ANY_SOURCE = -1, PROC_NULL = -2, ANY_TAG = -1, UNDEFINED = -32766, THREAD_MULTIPLE = 3 };
#define IN_PLACE ((void *)1)

extern struct Handle ompi_mpi_comm_world, ompi_mpi_comm_self, ompi_mpi_comm_null, ompi_request_null, ompi_mpi_byte;

typedef enum Routine {
  START_SEND,
  START_RECEIVE,
  WAIT,
  RECEIVE,
  FREE_COMM,
  BARRIER,
  BCAST,
  REDUCE,
  ALLREDUCE,
  GATHER,
  SCATTER,
  ALLGATHER,
  REDUCE_SCATTER,
  ALLTOALL,
} Routine;

// Either pointer may be null: for a buffer that this rank does not use, and for one without derivatives.
typedef struct Buffer {
  char *data, *shadow;
  size_t bytes;
} Buffer;

typedef struct Arguments {
  Buffer target, source;
  Comm comm;
  Datatype type;
  // The operation of a reduction, or the request of a wait.
  struct Handle *object;
  // `peer` is also the root. A collective counts one rank's part. After a receive, these are what really came.
  int peer, tag, count;
  // `width` is the size of one float, or zero if the datatype has none.
  unsigned char routine, extent, width;
} Arguments;

typedef struct Call Call;

// The request for a message is its record's address plus this, and so is odd, unlike MPI's own.
enum { OWN_REQUEST = 1 };

Call *__adjoin_mpi_run(Tape *tape, bool is_forward_mode, const Arguments *arguments);
void __adjoin_mpi_reverse(Call *call, Routine routine, char *target_shadow, char *source_shadow);

// About a communicator, a datatype, or the record that a wait or a receive has just returned.
// The last four turn handles of Fortran into those of C, and back.
typedef enum Question {
  RANK, SIZE, TYPE_BYTES, SENDER, TAG, RECEIVED_BYTES, IS_PERSISTENT, COMM_NUMBERED, TYPE_NUMBERED, REQUEST_NUMBERED, NUMBER_OF_REQUEST
} Question;

long __adjoin_mpi_answer(Question question, void *subject);
