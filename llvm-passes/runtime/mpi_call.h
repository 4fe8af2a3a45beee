// What the files of the MPI runtime share.
//
// Every message of floats has a derivative, whatever its buffers hold. The datatype alone decides that,
// so a send and its receive agree even if they were compiled apart. The program's own messages travel as it wrote
// them. Their tangents and adjoints have the same tags, on the *twin* of the program's communicator.
#pragma once
#include "checkpoint.h"
#include "open_mpi.h"

// Bytes that MPI may be reading or writing. They are never the program's own, which a checkpoint may restore.
typedef struct Parcel {
  struct Parcel *next;
  Request request;
  bool holds_tangents;
  _Alignas(16) char bytes[];
} Parcel;

// A communicator of adjoin's own, with the ranks of one of the program's. It is an attribute of that one.
typedef struct Twin {
  struct Twin *next;
  Comm comm;
  // Until it is made.
  Request request;
  // The rank in MPI_COMM_WORLD of each peer. Null if its messages are not watched.
  int *world_ranks;
  int rank, size;
  // The last derivative in which its ranks agreed on their mode.
  size_t agreed;
} Twin;

// The messages of floats that have gone one way between two ranks, in one derivative.
typedef struct Tally {
  uint64_t count, digest;
} Tally;

// Another rank with which a derivative has traded floats.
typedef struct Partner {
  int world_rank;
  Tally sent, received;
  // How many of each the reverse sweep has still to pass.
  size_t sent_left, received_left;
  // The first message to it, which completes only when it is received, and the latest tally that it was sent.
  Parcel *witness, *tally;
} Partner;

// What a running derivative has under way.
typedef struct Exchange {
  Tape *tape;
  bool is_forward_mode;
  size_t number;
  // Messages that were started and not yet waited for, in that order.
  Call *pending;
  // Forward mode uses its records again.
  Call *spare;
  List partners;
  Comm last_comm;
  Twin *last_twin;
} Exchange;

// What a rank that has waited for long asks of the one that it waits for. mpi_watch.c says what the answers mean.
typedef enum Doubt { NO_DOUBT, HAS_RECEIVED, HAS_SENT, HAS_JOINED, HAS_FINISHED } Doubt;

// What outlasts a derivative. Every module has a copy of this, and the linker keeps one.
typedef struct Process {
  // Guards the key, the twins and the outbox.
  atomic_bool lock;
  bool has_key, is_hooked;
  int key;
  Twin *twins;
  // Sends that nothing waits for.
  Parcel *outbox;
  // For mpi_watch.c. Null if nothing is watched.
  Comm control;
  Request absence;
  char question[HAS_FINISHED];
  size_t open_exchanges, all_exchanges;
} Process;

extern Process __adjoin_mpi_process;

// The record of one call. A wait shares that of its message.
struct Call {
  Arguments given;
  Exchange *exchange;
  Twin *twin;
  bool has_arrived, is_settled, is_persistent, is_witness;
  Parcel *parcel, *tangents;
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

static inline Parcel *new_parcel(size_t bytes) { return __adjoin_zeros(sizeof(Parcel) + bytes); }
static inline bool is_send(const Call *message) { return message->given.routine == START_SEND; }

// Tells most messages apart, in constant time.
static inline uint64_t digest_of(const Call *message, const char *values) {
  size_t bytes = part_bytes(message), sampled = bytes < 8 ? bytes : 8;
  uint64_t first = 0, last = 0, scatter = 0x9e3779b97f4a7c15;
  memcpy(&first, values, sampled), memcpy(&last, values + bytes - sampled, sampled);
  return (((first * scatter + last) * scatter + bytes) * scatter + (uint64_t)message->given.tag) * scatter;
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

void __adjoin_mpi_collect(Call *collective);
void __adjoin_mpi_reverse_collect(Call *collective, char *target_shadow, char *source_shadow);

Twin *__adjoin_mpi_twin_of(Exchange *exchange, Comm comm);
Comm __adjoin_mpi_comm_of(Twin *twin);
void __adjoin_mpi_make_twin(Comm comm);
void __adjoin_mpi_require_no_strays(const Twin *twin);
Comm __adjoin_mpi_copy_comm(Comm comm);

void __adjoin_mpi_start_watch(void);
void __adjoin_mpi_open_watch(Exchange *exchange);
void __adjoin_mpi_close_watch(Exchange *exchange);
void __adjoin_mpi_watch(Exchange *exchange, Request *request, Status *status, Doubt doubt, int world_rank);
void __adjoin_mpi_leave_to_finish(Parcel *parcel);
Partner *__adjoin_mpi_partner_of(const Call *message);
void __adjoin_mpi_send_tally(const Call *message);
void __adjoin_mpi_check_tally(const Call *message);
_Noreturn void __adjoin_mpi_stop_one_sided(void);

// Messages go through MPI's own names, for a profiler to see. Bookkeeping does not.
int MPI_Wait(Request *, Status *), PMPI_Test(Request *, int *is_done, Status *);
double PMPI_Wtime(void);

static inline bool is_done(Request *request, Status *status) {
  int answer;
  return check(PMPI_Test(request, &answer, status)), answer;
}

static inline int world_rank_of(const Call *call, int peer) {
  return call->twin && call->twin->world_ranks ? call->twin->world_ranks[peer] : UNDEFINED;
}
