// Sends and receives. In forward mode a message carries its tangents after its values. In reverse mode
// the wait for a message starts its adjoint on the way back, and its start waits for that.
#include <limits.h>
#include <stdlib.h>

#include "lending.h"
#include "mpi_call.h"

int MPI_Isend(const void *, int, Datatype, int to, int tag, Comm, Request *);
int MPI_Irecv(void *, int, Datatype, int from, int tag, Comm, Request *);
int MPI_Iprobe(int from, int tag, Comm, int *is_found, Status *);
int MPI_Request_get_status(Request, int *is_done, Status *), MPI_Test(Request *, int *is_done, Status *);
extern struct Handle ompi_mpi_byte;

// Programs count on so small a send not to block, and its tangents must not change that.
enum { EAGER_BYTES = 4096 };

static Parcel *new_parcel(size_t bytes) { return __adjoin_zeros(sizeof(Parcel) + bytes); }
static bool is_send(const Call *message) { return message->given.routine == START_SEND; }
static bool has_tangents(const Call *message) { return message->exchange->is_forward_mode && message->given.width; }

static void transfer(Parcel *parcel, bool sends, int count, const Arguments *given, int tag) {
  check(sends ? MPI_Isend(parcel->bytes, count, given->type, given->peer, tag, given->comm, &parcel->request)
              : MPI_Irecv(parcel->bytes, count, given->type, given->peer, tag, given->comm, &parcel->request));
}

NOINLINE void __adjoin_mpi_empty_outbox(Exchange *exchange, bool waits) {
  for (Parcel **link = &exchange->outbox, *parcel; (parcel = *link);) {
    int is_done = 1;
    check(waits ? MPI_Wait(&parcel->request, NULL) : MPI_Test(&parcel->request, &is_done, NULL));
    if (is_done) *link = parcel->next, free(parcel);
    else link = &parcel->next;
  }
}

static void post(Call *message) {
  const Arguments *given = &message->given;
  int copies = has_tangents(message) ? 2 : 1;
  size_t bytes = part_bytes(message);
  if (given->count > INT_MAX / copies) __adjoin_stop("an MPI message is too long to carry its tangents; split it");
  Parcel *parcel = message->parcel = new_parcel(bytes * (size_t)copies);
  if (given->source.data) memcpy(parcel->bytes, given->source.data, bytes);
  if (has_tangents(message)) get_tangents(parcel->bytes + bytes, given->source.shadow, bytes);
  transfer(parcel, is_send(message), given->count * copies, given, given->tag);
}

// A receive from any rank with any tag could take an adjoint from a rank that is already on its way back.
// So it is put off until its message is there, and later receives queue behind it.
static bool takes_anything(const Call *message) {
  return message->given.peer == ANY_SOURCE && message->given.tag == ANY_TAG;
}

static bool is_queued(const Call *message) {
  const Exchange *exchange = message->exchange;
  for (Call *earlier = exchange->pending; exchange->put_off_count && earlier != message; earlier = earlier->next)
    if (earlier->is_put_off && earlier->given.comm == message->given.comm) return true;
  return false;
}

static void set_aside(Exchange *exchange, Comm comm, const Status *adjoint) {
  Parcel *parcel = new_parcel(adjoint->bytes), **last = &exchange->early;
  parcel->comm = comm, parcel->peer = adjoint->source, parcel->tag = adjoint->tag;
  Arguments as_bytes = {.comm = comm, .type = &ompi_mpi_byte, .peer = adjoint->source};
  transfer(parcel, false, (int)adjoint->bytes, &as_bytes, adjoint->tag);
  while (*last) last = &(*last)->next;
  *last = parcel;
}

static bool finds_sender(Call *message) {
  for (Arguments *given = &message->given;;) {
    int is_found;
    Status status;
    check(MPI_Iprobe(ANY_SOURCE, ANY_TAG, given->comm, &is_found, &status));
    if (!is_found) return false;
    if (status.tag < message->exchange->adjoint_tags) return given->peer = status.source, given->tag = status.tag, true;
    set_aside(message->exchange, given->comm, &status);
  }
}

static void post_what_can_be(Exchange *exchange) {
  for (Call *message = exchange->pending; message; message = message->next) {
    if (!message->is_put_off || is_queued(message) || (takes_anything(message) && !finds_sender(message))) continue;
    message->is_put_off = false, exchange->put_off_count--;
    post(message);
  }
}

NOINLINE void __adjoin_mpi_start(Call *message) {
  Exchange *exchange = message->exchange;
  Call **last = &exchange->pending;
  while (*last) last = &(*last)->next;
  *last = message;
  if (message->given.peer == PROC_NULL) message->given.count = 0;
  if (!exchange->is_forward_mode && message->given.tag >= exchange->adjoint_tags)
    __adjoin_stop("the upper half of MPI's tags is kept for adjoints; use a smaller tag");
  message->is_put_off = !exchange->is_forward_mode && !is_send(message) && message->given.peer != PROC_NULL &&
                        (takes_anything(message) || is_queued(message));
  if (message->is_put_off) exchange->put_off_count++;
  else post(message);
}

static void await(Call *message) {
  if (message->has_arrived) return;
  for (int is_done = 0; message->exchange->put_off_count && !is_done;) {
    post_what_can_be(message->exchange);
    if (!message->is_put_off) check(MPI_Request_get_status(message->parcel->request, &is_done, NULL));
  }
  Status status;
  check(MPI_Wait(&message->parcel->request, &status));
  message->has_arrived = true;
  if (is_send(message)) return;
  Arguments *given = &message->given;
  given->target.bytes = has_tangents(message) ? status.bytes / 2 : status.bytes;
  given->peer = status.source, given->tag = status.tag, given->count = (int)(given->target.bytes / given->extent);
}

static bool could_match(const Call *earlier, const Call *message) {
  const Arguments *first = &earlier->given, *second = &message->given;
  return first->width && is_send(earlier) == is_send(message) && first->comm == second->comm &&
         second->peer != PROC_NULL && (first->peer == second->peer || first->peer == ANY_SOURCE) &&
         (first->tag == second->tag || first->tag == ANY_TAG);
}

// MPI pairs messages with one tag in the order in which they were started, whatever the order of the waits.
// For adjoints to pair up too, a wait settles the earlier messages of its kind, which have all been matched.
static void settle(Call *message, Call **settled) {
  if (message->is_settled) return;
  if (!is_send(message)) await(message);
  for (Call *earlier = message->exchange->pending; earlier != message; earlier = earlier->next)
    if (could_match(earlier, message)) settle(earlier, settled);
  message->is_settled = true, message->settled_before = *settled, *settled = message;
}

// Sets the tangents of what was received, or takes its adjoints.
static void update_target(const Call *message, char *shadow, char *derivatives) {
  Buffer target = message->given.target;
  if (!shadow) return;
  Tape *tape = message->exchange->tape;
  unsigned kind = message->given.width == sizeof(float) ? FLOAT : DOUBLE;
  bool is_reverse = !message->exchange->is_forward_mode;
  char *lent = __adjoin_lend(tape, shadow, target.data, target.bytes, kind, is_reverse, true);
  if (is_reverse) take_adjoints(derivatives, lent, target.bytes);
  else set_tangents(lent, derivatives, target.bytes);
  __adjoin_take_back(tape, shadow, target.data, target.bytes, kind, is_reverse, true, lent);
}

NOINLINE void __adjoin_mpi_wait(Call *message) {
  Exchange *exchange = message->exchange;
  if (is_send(message) && has_tangents(message) && part_bytes(message) <= EAGER_BYTES) {
    message->parcel->next = exchange->outbox, exchange->outbox = message->parcel, message->parcel = NULL;
    __adjoin_mpi_empty_outbox(exchange, false);
  } else {
    await(message);
    Buffer target = message->given.target;
    __adjoin_mpi_deliver(message, message->parcel->bytes);
    if (has_tangents(message)) update_target(message, target.shadow, message->parcel->bytes + target.bytes);
  }
  if (message->given.width && !exchange->is_forward_mode) settle(message, &message->settled);
  free(message->parcel);
  Call **link = &exchange->pending;
  while (*link != message) link = &(*link)->next;
  *link = message->next;
}

static void start_adjoint(Call *message) {
  const Arguments *given = &message->given;
  int tag = given->tag + message->exchange->adjoint_tags;
  if (!is_send(message)) return transfer(message->parcel, true, given->count, given, tag);
  for (Parcel **link = &message->exchange->early, *parcel; (parcel = *link); link = &parcel->next)
    if (parcel->comm == given->comm && parcel->peer == given->peer && parcel->tag == tag) {
      *link = parcel->next, message->parcel = parcel;
      return;
    }
  transfer(message->parcel = new_parcel(part_bytes(message)), false, given->count, given, tag);
}

// An empty message has no adjoint.
NOINLINE void __adjoin_mpi_reverse_wait(Call *message, char *target_shadow) {
  if (!is_send(message) && message->given.count) {
    message->parcel = new_parcel(part_bytes(message));
    update_target(message, target_shadow, message->parcel->bytes);
  }
  for (Call *settled = message->settled; settled; settled = settled->settled_before)
    if (settled->given.count) start_adjoint(settled);
}

NOINLINE void __adjoin_mpi_reverse_start(Call *message, char *source_shadow) {
  if (!message->given.count) return;
  check(MPI_Wait(&message->parcel->request, NULL));
  __adjoin_mpi_add_adjoints(message, source_shadow, message->parcel->bytes, part_bytes(message));
  free(message->parcel);
}
