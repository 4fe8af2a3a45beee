// Sends and receives. In forward mode a message's tangents go just before it. In reverse mode
// the wait for a message starts its adjoint on the way back, and its start waits for that.
#include <limits.h>
#include <stdlib.h>

#include "lending.h"
#include "mpi_call.h"

int MPI_Isend(const void *, int, Datatype, int to, int tag, Comm, Request *);
int MPI_Issend(const void *, int, Datatype, int to, int tag, Comm, Request *);
int MPI_Irecv(void *, int, Datatype, int from, int tag, Comm, Request *);

// MPI sends so small a message without any more help from its sender.
enum { EAGER_BYTES = 4000 };
// Tangents come after a digest of their values. This is a whole number of elements of any datatype.
enum { DIGEST_BYTES = 16 };

static bool has_tangents(const Call *message) { return message->exchange->is_forward_mode && message->twin; }

static void transfer(Parcel *parcel, bool sends, int count, const Arguments *given, Comm comm) {
  check(sends ? MPI_Isend(parcel->bytes, count, given->type, given->peer, given->tag, comm, &parcel->request)
              : MPI_Irecv(parcel->bytes, count, given->type, given->peer, given->tag, comm, &parcel->request));
}

static void post_tangents(Call *message) {
  const Arguments *given = &message->given;
  if (given->count > INT_MAX - DIGEST_BYTES) __adjoin_stop("an MPI message is too long to have tangents; split it");
  Parcel *parcel = message->tangents = new_parcel(DIGEST_BYTES + part_bytes(message));
  if (is_send(message)) {
    uint64_t digest = digest_of(message, message->parcel->bytes);
    memcpy(parcel->bytes, &digest, sizeof digest);
    get_tangents(parcel->bytes + DIGEST_BYTES, given->source.shadow, part_bytes(message));
    parcel->holds_tangents = true;
  }
  transfer(parcel, is_send(message), given->count + DIGEST_BYTES / given->extent, given, __adjoin_mpi_comm_of(message->twin));
}

// A receive with a wildcard asks for its tangents once it knows whose they are, and later receives queue behind it.
static bool has_queue(const Exchange *exchange, const Call *until) {
  for (Call *earlier = exchange->pending; earlier != until; earlier = earlier->next)
    if (has_tangents(earlier) && !earlier->tangents) return true;
  return false;
}

static void add_to(Tally *tally, const Call *message) { tally->count++, tally->digest += digest_of(message, message->parcel->bytes); }

NOINLINE void __adjoin_mpi_start(Call *message) {
  Exchange *exchange = message->exchange;
  Arguments *given = &message->given;
  Call **last = &exchange->pending;
  while (*last) last = &(*last)->next;
  *last = message;
  if (given->peer == PROC_NULL) given->count = 0;
  else if (given->width) message->twin = __adjoin_mpi_twin_of(exchange, given->comm);
  Parcel *parcel = message->parcel = new_parcel(part_bytes(message));
  if (given->source.data) memcpy(parcel->bytes, given->source.data, part_bytes(message));
  bool is_named = given->peer != ANY_SOURCE && given->tag != ANY_TAG;
  if (has_tangents(message) && (is_send(message) || (is_named && !has_queue(exchange, message)))) post_tangents(message);

  if (message->twin && message->twin->world_ranks && is_send(message) && (unsigned)given->peer >= (unsigned)message->twin->size)
    __adjoin_stop("an MPI message in differentiated code goes to a rank that does not exist");
  Partner *partner = is_send(message) ? __adjoin_mpi_partner_of(message) : NULL;
  if (partner) add_to(&partner->sent, message);
  message->is_witness = partner && !partner->witness;
  if (!message->is_witness) return transfer(parcel, is_send(message), given->count, given, given->comm);
  partner->witness = parcel;
  check(MPI_Issend(parcel->bytes, given->count, given->type, given->peer, given->tag, given->comm, &parcel->request));
}

static void await(Call *message) {
  if (message->has_arrived) return;
  Status status;
  __adjoin_mpi_watch(message->exchange, &message->parcel->request, &status, NO_DOUBT, UNDEFINED);
  message->has_arrived = true;
  if (is_send(message)) return;
  Arguments *given = &message->given;
  given->target.bytes = status.bytes;
  given->peer = status.source, given->tag = status.tag, given->count = (int)(status.bytes / given->extent);
}

// Helps along a send that the program's own would not have had to wait for. So it cannot wait for good.
static void push_along(const Call *message, Parcel *parcel) {
  const double least_seconds = 0.01, slowest_bytes_per_second = 1e8;
  if (part_bytes(message) <= EAGER_BYTES) return;
  double end = PMPI_Wtime() + least_seconds + (double)part_bytes(message) / slowest_bytes_per_second;
  while (!is_done(&parcel->request, NULL) && PMPI_Wtime() < end) continue;
}

static bool could_match(const Call *earlier, const Call *message) {
  const Arguments *first = &earlier->given, *second = &message->given;
  return earlier->twin == message->twin && is_send(earlier) == is_send(message) &&
         (first->peer == second->peer || first->peer == ANY_SOURCE) &&
         (first->tag == second->tag || first->tag == ANY_TAG);
}

// MPI pairs messages with one tag in the order in which they were started, whatever the order of the waits.
// For derivatives to pair up too, a wait settles the earlier messages of its kind, which have all been matched.
static void settle(Call *message, Call **settled) {
  if (message->is_settled || !message->twin) return;
  if (!is_send(message)) await(message);
  for (Call *earlier = message->exchange->pending; earlier != message; earlier = earlier->next)
    if (could_match(earlier, message)) settle(earlier, settled);
  if (has_tangents(message) && !message->tangents) post_tangents(message);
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

static void finish_send(Call *message) {
  if (message->is_witness) push_along(message, message->parcel);
  else await(message), free(message->parcel);
  if (!has_tangents(message)) return settle(message, &message->settled);
  // A rank with a queue of its own may have a partner that waits in the same way.
  if (!has_queue(message->exchange, NULL)) push_along(message, message->tangents);
  __adjoin_mpi_leave_to_finish(message->tangents);
}

static void receive_tangents(Call *message) {
  Parcel *tangents = message->tangents;
  __adjoin_mpi_watch(message->exchange, &tangents->request, NULL, HAS_SENT, world_rank_of(message, message->given.peer));
  uint64_t digest = digest_of(message, message->parcel->bytes);
  if (memcmp(tangents->bytes, &digest, sizeof digest)) __adjoin_mpi_stop_one_sided();
  update_target(message, message->given.target.shadow, tangents->bytes + DIGEST_BYTES);
  free(tangents);
}

static void finish_receive(Call *message) {
  await(message);
  __adjoin_mpi_deliver(message, message->parcel->bytes);
  settle(message, &message->settled);
  if (has_tangents(message)) receive_tangents(message);
  Partner *partner = __adjoin_mpi_partner_of(message);
  if (partner) add_to(&partner->received, message);
  free(message->parcel);
}

NOINLINE void __adjoin_mpi_wait(Call *message) {
  Exchange *exchange = message->exchange;
  is_send(message) ? finish_send(message) : finish_receive(message);
  Call **link = &exchange->pending;
  while (*link != message) link = &(*link)->next;
  *link = message->next;
}

static void start_adjoint(Call *message) {
  if (is_send(message)) message->parcel = new_parcel(part_bytes(message));
  else __adjoin_mpi_send_tally(message);
  transfer(message->parcel, !is_send(message), message->given.count, &message->given, __adjoin_mpi_comm_of(message->twin));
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
  if (is_send(message)) __adjoin_mpi_check_tally(message);
  Doubt doubt = is_send(message) ? NO_DOUBT : HAS_SENT;
  __adjoin_mpi_watch(message->exchange, &message->parcel->request, NULL, doubt, world_rank_of(message, message->given.peer));
  __adjoin_mpi_add_adjoints(message, source_shadow, message->parcel->bytes, part_bytes(message));
  free(message->parcel);
}
