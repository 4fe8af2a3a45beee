// An MPI call in differentiated code. It is made once: a checkpointed loop that runs again finds its
// record in the journal, with the data that it received. So ranks need not agree on their schedules.
#include "mpi_call.h"

int MPI_Comm_rank(Comm, int *), MPI_Comm_size(Comm, int *), MPI_Comm_free(Comm *), MPI_Type_size(Datatype, int *);

Comm PMPI_Comm_f2c(int);
Datatype PMPI_Type_f2c(int);
Request PMPI_Request_f2c(int);
int PMPI_Request_c2f(Request);

// Fortran's handle for one of our requests is negative. It has the low bits of the record's address, and the place of
// the others in this table. So a replay finds the same handle.
enum { LOW_BITS = 24, ALIGNMENT_BITS = 3, REGIONS = 127 };
_Atomic uintptr_t __adjoin_mpi_regions[REGIONS];

static int number_of(uintptr_t request) {
  if (!(request & OWN_REQUEST)) return PMPI_Request_c2f((Request)request);
  uintptr_t words = request >> ALIGNMENT_BITS, region = (words >> LOW_BITS) + 1;
  for (int place = 0; place < REGIONS; place++) {
    uintptr_t held = 0;
    if (atomic_compare_exchange_strong(&__adjoin_mpi_regions[place], &held, region) || held == region)
      return ~(place << LOW_BITS | (int)(words % (1 << LOW_BITS)));
  }
  __adjoin_stop("the tape is too large for the requests of Fortran's MPI");
}

static uintptr_t request_numbered(int number) {
  if (number >= 0) return (uintptr_t)PMPI_Request_f2c(number);
  return (((__adjoin_mpi_regions[~number >> LOW_BITS] - 1) << LOW_BITS | ~number % (1 << LOW_BITS)) << ALIGNMENT_BITS) + OWN_REQUEST;
}

NOINLINE long __adjoin_mpi_answer(Question question, void *subject) {
  const Call *call = subject;
  int answer;
  switch (question) {
    case RANK: return check(MPI_Comm_rank(subject, &answer)), answer;
    case SIZE: return check(MPI_Comm_size(subject, &answer)), answer;
    case TYPE_BYTES: return check(MPI_Type_size(subject, &answer)), answer;
    case COMM_NUMBERED: return (long)PMPI_Comm_f2c((int)(long)subject);
    case TYPE_NUMBERED: return (long)PMPI_Type_f2c((int)(long)subject);
    case REQUEST_NUMBERED: return (long)request_numbered((int)(long)subject);
    case NUMBER_OF_REQUEST: return number_of((uintptr_t)subject);
    case SENDER: return call->given.peer;
    case TAG: return call->given.tag;
    case RECEIVED_BYTES: return (long)call->given.target.bytes;
    case IS_PERSISTENT: return call->is_persistent;
  }
}

static void require_none_pending(const Exchange *exchange) {
  if (exchange->pending) __adjoin_stop("a differentiated function started an MPI message and did not wait for it");
}

static void close_exchange(void *exchange, size_t first, size_t second) {
  require_none_pending(exchange);
  __adjoin_mpi_close_watch(exchange);
}

static void free_comm(void *comm, size_t first, size_t second) { check(MPI_Comm_free((Comm *)&comm)); }

static Exchange *exchange_of(Tape *tape, bool is_forward_mode) {
  if (tape->exchange) return tape->exchange;
  Exchange *exchange = __adjoin_grab(tape, sizeof *exchange);
  *exchange = (Exchange){.tape = tape, .is_forward_mode = is_forward_mode};
  __adjoin_mpi_open_watch(exchange);
  __adjoin_defer_free(tape->store, close_exchange, exchange, 0, 0);
  return tape->exchange = exchange;
}

// A copy that lasts until the call is reversed. The first sweep of a checkpointed loop rewinds the tape.
NOINLINE void *__adjoin_mpi_keep(Tape *tape, const void *data, size_t bytes) {
  return memcpy(__adjoin_reserve_object(tape->first_sweep ? tape->store : tape, bytes, 8), data, bytes);
}

NOINLINE void __adjoin_mpi_deliver(Call *call, const char *data) {
  Buffer target = call->given.target;
  if (!target.bytes) return;
  memcpy(target.data, data, target.bytes);
  if (call->exchange->tape->first_sweep) call->received = __adjoin_mpi_keep(call->exchange->tape, data, target.bytes);
}

NOINLINE void __adjoin_mpi_add_adjoints(const Call *call, char *shadow, const char *from, size_t bytes) {
  typedef float __attribute__((aligned(1))) LooseFloat;
  typedef double __attribute__((aligned(1))) LooseDouble;
  if (shadow && call->given.width == sizeof(float))
    for (size_t i = 0; i < bytes / sizeof(float); i++) ((LooseFloat *)shadow)[i] += ((const float *)from)[i];
  else if (shadow)
    for (size_t i = 0; i < bytes / sizeof(double); i++) ((LooseDouble *)shadow)[i] += ((const double *)from)[i];
}

static Call *new_record(Exchange *exchange, const Arguments *given) {
  Call call = {.given = *given, .exchange = exchange}, *record = exchange->spare;
  if (!call.given.target.data) call.given.target = (Buffer){0};
  if (!call.given.source.data) call.given.source = (Buffer){0};
  if (!record) return __adjoin_mpi_keep(exchange->tape, &call, sizeof call);
  exchange->spare = record->next;
  return *record = call, record;
}

// For a null request, or one that was started by code that is not differentiated.
static void wait_for_other(Call *call) {
  Request request = call->given.object;
  if (call->exchange->tape->first_sweep && request != &ompi_request_null)
    __adjoin_stop("a checkpointed loop waits for an MPI request that was started before it, by code that is not "
                  "differentiated; wait for it before the loop");
  Status status;
  __adjoin_mpi_watch(call->exchange, &request, &status, NO_DOUBT, UNDEFINED);
  call->given.peer = status.source, call->given.tag = status.tag, call->given.target.bytes = status.bytes;
  call->is_persistent = request != &ompi_request_null;
}

static Call *make(Exchange *exchange, const Arguments *given) {
  if (given->count < 0) __adjoin_stop("an MPI call in differentiated code has a negative count");
  if (given->routine == WAIT && (uintptr_t)given->object & OWN_REQUEST) {
    Call *message = (Call *)((char *)given->object - OWN_REQUEST);
    return __adjoin_mpi_wait(message), message;
  }
  Call *call = new_record(exchange, given);
  switch (given->routine) {
    case START_SEND:
    case START_RECEIVE: __adjoin_mpi_start(call); break;
    case WAIT: wait_for_other(call); break;
    case RECEIVE: __adjoin_mpi_start(call), __adjoin_mpi_wait(call); break;
    case FREE_COMM: __adjoin_defer_free(exchange->tape->store, free_comm, given->comm, 0, 0); break;
    default: __adjoin_mpi_collect(call);
  }
  return call;
}

static Call *replay(Call *call, const Arguments *given) {
  Buffer *target = &call->given.target;
  // What an iteration allocates may have a new address each time.
  if (given->routine != WAIT) target->data = given->target.data, target->shadow = given->target.shadow;
  if (given->routine != START_RECEIVE && call->received) memcpy(target->data, call->received, target->bytes);
  return call;
}

NOINLINE Call *__adjoin_mpi_run(Tape *tape, bool is_forward_mode, const Arguments *given) {
  uint64_t known;
  if (__adjoin_recall(tape, &known)) return replay((Call *)(uintptr_t)known, given);
  Call *call = make(exchange_of(tape, is_forward_mode), given);
  __adjoin_remember(tape, (uintptr_t)call);
  // It stays as it is until the next call, for the questions about its status.
  if (is_forward_mode && given->routine != START_SEND && given->routine != START_RECEIVE)
    call->next = call->exchange->spare, call->exchange->spare = call;
  return call;
}

NOINLINE void __adjoin_mpi_reverse(Call *call, Routine routine, char *target_shadow, char *source_shadow) {
  require_none_pending(call->exchange);
  if (!call->given.width) return;
  switch (routine) {
    case START_SEND:
    case START_RECEIVE: return __adjoin_mpi_reverse_start(call, source_shadow);
    case WAIT: return __adjoin_mpi_reverse_wait(call, call->given.target.shadow);
    case RECEIVE: return __adjoin_mpi_reverse_wait(call, target_shadow), __adjoin_mpi_reverse_start(call, NULL);
    default: return __adjoin_mpi_reverse_collect(call, target_shadow, source_shadow);
  }
}
