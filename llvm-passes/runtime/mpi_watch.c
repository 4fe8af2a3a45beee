// Stops the program when only one end of a message of floats is in a derivative.
//
// Before its first adjoint to a rank, the receiver sends a *tally* of what it got from that rank, and the sender
// compares that with its own. What is left is a wait that never ends, and no length of time proves that. So a rank
// that has waited for a second *asks* the other, with a synchronous send, and being received is the answer "nothing will
// come". A rank outside any derivative keeps a receive open for that, so it answers from within any MPI call of the
// program's. One inside a derivative answers from its own long waits, if it has no such message. A question is asked only once
// the other rank is known to have handled the message, or else is one that only MPI_Finalize answers.
//
// All this travels on the *control* communicator. It is off where several threads may call MPI at once.
#include <stdlib.h>

#include "mpi_call.h"

typedef int DeleteAttribute(Comm, int key, void *value, void *state);

int PMPI_Issend(const void *, int, Datatype, int to, int tag, Comm, Request *);
int PMPI_Irecv(void *, int, Datatype, int from, int tag, Comm, Request *);
int PMPI_Recv(void *, int, Datatype, int from, int tag, Comm, Status *);
int PMPI_Iprobe(int from, int tag, Comm, int *is_found, Status *), PMPI_Request_get_status(Request, int *is_done, Status *);
int PMPI_Cancel(Request *), PMPI_Wait(Request *, Status *), PMPI_Ibarrier(Comm, Request *), PMPI_Query_thread(int *);
int PMPI_Allreduce(const void *, void *, int, Datatype, Op, Comm), PMPI_Comm_size(Comm, int *);
int PMPI_Comm_create_keyval(void *copy, DeleteAttribute *, int *key, void *state), PMPI_Comm_set_attr(Comm, int key, void *value);
int OMPI_C_MPI_COMM_NULL_COPY_FN(void);
extern struct Handle ompi_mpi_int, ompi_mpi_op_max;

enum { TALLY_TAG, QUESTION_TAG, LAST_QUESTION_TAG };
enum { PATIENCE_SECONDS = 1, POLLS_BETWEEN_LOOKS = 64 };

static Process *const process = &__adjoin_mpi_process;

NOINLINE _Noreturn void __adjoin_mpi_stop_one_sided(void) {
  __adjoin_stop("only one end of an MPI message or collective of floats is in this derivative: every rank that takes part "
                "must be in one derivative of the same mode, or all must make the call with __adjoin_call_inactive");
}

// Frees the parcels that have gone. Says whether any tangents are still on their way.
static bool tidy_outbox(void) {
  bool has_tangents = false;
  acquire_lock(&process->lock);
  for (Parcel **link = &process->outbox, *parcel; (parcel = *link);) {
    if (is_done(&parcel->request, NULL)) *link = parcel->next, free(parcel);
    else has_tangents |= parcel->holds_tangents, link = &parcel->next;
  }
  release_lock(&process->lock);
  return has_tangents;
}

NOINLINE void __adjoin_mpi_leave_to_finish(Parcel *parcel) {
  if (!parcel || is_done(&parcel->request, NULL)) return free(parcel);
  tidy_outbox();
  acquire_lock(&process->lock);
  parcel->next = process->outbox, process->outbox = parcel;
  release_lock(&process->lock);
}

// Answers the questions that are there already, too.
static void be_absent(void) {
  do check(PMPI_Irecv(process->question, sizeof process->question, &ompi_mpi_byte, ANY_SOURCE, QUESTION_TAG, process->control, &process->absence));
  while (is_done(&process->absence, NULL));
}

static void be_present(void) {
  if (process->absence == &ompi_request_null) return;
  check(PMPI_Cancel(&process->absence));
  check(PMPI_Wait(&process->absence, NULL));
}

static bool finds(int from, int tag, Status *status) {
  int is_found;
  return check(PMPI_Iprobe(from, tag, process->control, &is_found, status)), is_found;
}

static void answer(const Status *question) {
  char ignored[HAS_FINISHED];
  check(PMPI_Recv(ignored, sizeof ignored, &ompi_mpi_byte, question->source, question->tag, process->control, NULL));
}

// MPI_Finalize calls this first.
static int finish(Comm self, int key, void *value, void *state) {
  Request all_here;
  Status question;
  be_present();
  check(PMPI_Ibarrier(process->control, &all_here));
  for (bool is_last = false; !is_last;) {
    is_last = is_done(&all_here, NULL);
    while (finds(ANY_SOURCE, QUESTION_TAG, &question) || finds(ANY_SOURCE, LAST_QUESTION_TAG, &question)) answer(&question);
  }
  tidy_outbox();
  for (Twin *twin = process->twins; twin && !process->open_exchanges; twin = twin->next) __adjoin_mpi_require_no_strays(twin);
  return 0;
}

// Collective over MPI_COMM_WORLD.
NOINLINE void __adjoin_mpi_start_watch(void) {
  int level, size, key;
  check(PMPI_Query_thread(&level)), check(PMPI_Comm_size(&ompi_mpi_comm_world, &size));
  check(PMPI_Allreduce(IN_PLACE, &level, 1, &ompi_mpi_int, &ompi_mpi_op_max, &ompi_mpi_comm_world));
  if (level == THREAD_MULTIPLE || size == 1) return;
  process->control = __adjoin_mpi_copy_comm(&ompi_mpi_comm_world);
  check(PMPI_Comm_create_keyval(OMPI_C_MPI_COMM_NULL_COPY_FN, finish, &key, NULL));
  check(PMPI_Comm_set_attr(&ompi_mpi_comm_self, key, NULL));
  be_absent();
}

NOINLINE void __adjoin_mpi_open_watch(Exchange *exchange) {
  if (!process->control) return;
  exchange->number = ++process->all_exchanges, process->open_exchanges++;
  be_present();
}

NOINLINE void __adjoin_mpi_close_watch(Exchange *exchange) {
  for (size_t i = 0; i < exchange->partners.count; i++) {
    Partner *partner = &ITEMS(Partner, exchange->partners)[i];
    if (partner->tally) __adjoin_mpi_watch(exchange, &partner->tally->request, NULL, HAS_SENT, partner->world_rank);
    free(partner->tally);
    __adjoin_mpi_leave_to_finish(partner->witness);
  }
  bool is_sending = tidy_outbox();
  if (process->control && !--process->open_exchanges && !is_sending) be_absent();
}

static Partner *find_partner(const Exchange *exchange, int world_rank) {
  for (size_t i = exchange->partners.count; i--;)
    if (ITEMS(Partner, exchange->partners)[i].world_rank == world_rank) return &ITEMS(Partner, exchange->partners)[i];
  return NULL;
}

// Null if the message is not watched. It is valid until the next call.
NOINLINE Partner *__adjoin_mpi_partner_of(const Call *message) {
  Exchange *exchange = message->exchange;
  int world_rank = message->given.count ? world_rank_of(message, message->given.peer) : UNDEFINED;
  if (world_rank == UNDEFINED || exchange->is_forward_mode) return NULL;
  Partner *partner = find_partner(exchange, world_rank);
  if (!partner) *(partner = &PUSH(exchange->tape, Partner, exchange->partners)) = (Partner){.world_rank = world_rank};
  return partner;
}

static bool holds_unclaimed_message(const Exchange *exchange) {
  for (Call *message = exchange->pending; message; message = message->next) {
    int has_come = 0;
    if (message->twin && !is_send(message)) check(PMPI_Request_get_status(message->parcel->request, &has_come, NULL));
    if (has_come && !exchange->is_forward_mode) return true;
  }
  return false;
}

// A question's length tells which it is.
static void answer_from_derivative(const Exchange *exchange) {
  Status question;
  if (process->open_exchanges > 1 || !finds(ANY_SOURCE, QUESTION_TAG, &question)) return;
  const Partner *partner = find_partner(exchange, question.source);
  bool has_received = (partner && partner->received.count) || holds_unclaimed_message(exchange);
  bool has_sent = (partner && partner->sent.count) || tidy_outbox();
  if ((question.bytes == HAS_RECEIVED && !has_received) || (question.bytes == HAS_SENT && !has_sent)) answer(&question);
}

static Parcel *ask(Doubt doubt, int world_rank) {
  Parcel *parcel = new_parcel(doubt);
  int tag = doubt == HAS_FINISHED ? LAST_QUESTION_TAG : QUESTION_TAG;
  check(PMPI_Issend(parcel->bytes, (int)doubt, &ompi_mpi_byte, world_rank, tag, process->control, &parcel->request));
  return parcel;
}

// MPI_Wait, for what `world_rank` will do only if it is in a derivative.
NOINLINE void __adjoin_mpi_watch(Exchange *exchange, Request *request, Status *status, Doubt doubt, int world_rank) {
  if (!process->control) return check(MPI_Wait(request, status));
  Parcel *question = NULL;
  bool is_answered = false;
  double since = 0;
  for (size_t polls = 1; !is_done(request, status); polls++) {
    if (polls % POLLS_BETWEEN_LOOKS) continue;
    double now = PMPI_Wtime();
    if (polls == POLLS_BETWEEN_LOOKS) since = now;
    if (now - since < PATIENCE_SECONDS) continue;
    answer_from_derivative(exchange);
    if (doubt == NO_DOUBT || world_rank == UNDEFINED) continue;
    // What was on its way when the answer came has had time to arrive.
    if (is_answered && !is_done(request, status)) __adjoin_mpi_stop_one_sided();
    if (is_answered) break;
    if (question && is_done(&question->request, NULL)) is_answered = true, since = now;
    if (question) continue;
    if (doubt != HAS_RECEIVED || is_done(&find_partner(exchange, world_rank)->witness->request, NULL)) question = ask(doubt, world_rank);
  }
  __adjoin_mpi_leave_to_finish(question);
}

// Before the adjoint of a receive is sent.
NOINLINE void __adjoin_mpi_send_tally(const Call *message) {
  Partner *partner = __adjoin_mpi_partner_of(message);
  if (!partner) return;
  if (!partner->received_left) {
    __adjoin_mpi_leave_to_finish(partner->tally);
    Parcel *parcel = partner->tally = new_parcel(sizeof(Tally));
    memcpy(parcel->bytes, &partner->received, sizeof(Tally));
    check(PMPI_Issend(parcel->bytes, sizeof(Tally), &ompi_mpi_byte, partner->world_rank, TALLY_TAG, process->control, &parcel->request));
    partner->received_left = partner->received.count;
  }
  partner->received_left--;
}

// Before the adjoint of a send is waited for.
NOINLINE void __adjoin_mpi_check_tally(const Call *message) {
  Partner *partner = __adjoin_mpi_partner_of(message);
  if (!partner) return;
  if (!partner->sent_left) {
    Tally theirs;
    Request request;
    check(PMPI_Irecv(&theirs, sizeof theirs, &ompi_mpi_byte, partner->world_rank, TALLY_TAG, process->control, &request));
    __adjoin_mpi_watch(message->exchange, &request, NULL, HAS_RECEIVED, partner->world_rank);
    if (memcmp(&theirs, &partner->sent, sizeof theirs)) __adjoin_mpi_stop_one_sided();
    partner->sent_left = partner->sent.count;
  }
  partner->sent_left--;
}
