// The communicators on which derivatives travel.
//
// Making one is collective, and not every rank need ever come to a derivative. So mpi_hooks.c makes each along with
// the program's own. One that it missed is made when a derivative first uses it, which all its ranks must then do.
#include <stdlib.h>

#include "mpi_call.h"

typedef int CopyAttribute(Comm, int key, void *state, void *value, void *copy, int *is_copied);
typedef int DeleteAttribute(Comm, int key, void *value, void *state);

int PMPI_Comm_create_keyval(CopyAttribute *, DeleteAttribute *, int *key, void *state);
int PMPI_Comm_get_attr(Comm, int key, void *value, int *is_set), PMPI_Comm_set_attr(Comm, int key, void *value);
int PMPI_Comm_create(Comm, Group, Comm *), PMPI_Comm_idup(Comm, Comm *, Request *), PMPI_Comm_free(Comm *);
int PMPI_Comm_group(Comm, Group *), PMPI_Comm_remote_group(Comm, Group *), PMPI_Comm_test_inter(Comm, int *);
int PMPI_Group_size(Group, int *), PMPI_Group_free(Group *), PMPI_Comm_rank(Comm, int *);
int PMPI_Group_translate_ranks(Group, int count, const int *ranks, Group other, int *translated);
int PMPI_Iprobe(int from, int tag, Comm, int *is_found, Status *);

enum { SECONDS_FOR_LATE_TWIN = 120 };

Process __adjoin_mpi_process;
static Process *const process = &__adjoin_mpi_process;

// For a twin that no derivative is using.
NOINLINE void __adjoin_mpi_require_no_strays(const Twin *twin) {
  int is_found = 0;
  if (twin->request == &ompi_request_null) check(PMPI_Iprobe(ANY_SOURCE, ANY_TAG, twin->comm, &is_found, NULL));
  if (is_found) __adjoin_mpi_stop_one_sided();
}

static int copy_nothing(Comm comm, int key, void *state, void *value, void *copy, int *is_copied) { return *is_copied = 0; }

static int free_twin(Comm comm, int key, void *value, void *state) {
  Twin *twin = value, **link = &process->twins;
  __adjoin_mpi_comm_of(twin);
  __adjoin_mpi_require_no_strays(twin);
  acquire_lock(&process->lock);
  while (*link != twin) link = &(*link)->next;
  *link = twin->next;
  release_lock(&process->lock);
  int status = PMPI_Comm_free(&twin->comm);
  free(twin->world_ranks), free(twin);
  return status;
}

static Twin *find_twin(Comm comm) {
  acquire_lock(&process->lock);
  if (!process->has_key) check(PMPI_Comm_create_keyval(copy_nothing, free_twin, &process->key, NULL));
  process->has_key = true;
  release_lock(&process->lock);
  Twin *twin;
  int is_set;
  check(PMPI_Comm_get_attr(comm, process->key, &twin, &is_set));
  return is_set ? twin : NULL;
}

static Twin *attach_twin(Comm comm) {
  Twin *twin = __adjoin_zeros(sizeof *twin);
  twin->request = &ompi_request_null;
  check(PMPI_Comm_set_attr(comm, process->key, twin));
  acquire_lock(&process->lock);
  twin->next = process->twins, process->twins = twin;
  release_lock(&process->lock);
  return twin;
}

// The ranks that messages go to, in MPI_COMM_WORLD. Null if any is outside it, and so may be running another program.
static int *world_ranks_of(Comm comm, int *size) {
  Group peers, world;
  int is_between_groups;
  check(PMPI_Comm_test_inter(comm, &is_between_groups));
  check(is_between_groups ? PMPI_Comm_remote_group(comm, &peers) : PMPI_Comm_group(comm, &peers));
  check(PMPI_Comm_group(&ompi_mpi_comm_world, &world));
  check(PMPI_Group_size(peers, size));
  int *ranks = __adjoin_zeros((size_t)*size * sizeof(int)), *translated = __adjoin_zeros((size_t)*size * sizeof(int));
  for (int i = 0; i < *size; i++) ranks[i] = i;
  check(PMPI_Group_translate_ranks(peers, *size, ranks, world, translated));
  check(PMPI_Group_free(&peers)), check(PMPI_Group_free(&world)), free(ranks);
  for (int i = 0; i < *size; i++)
    if (translated[i] == UNDEFINED) return free(translated), NULL;
  return translated;
}

// Collective. Unlike MPI_Comm_dup, it runs none of the program's callbacks.
NOINLINE Comm __adjoin_mpi_copy_comm(Comm comm) {
  Group group;
  Comm copy;
  check(PMPI_Comm_group(comm, &group));
  check(PMPI_Comm_create(comm, group, &copy));
  return check(PMPI_Group_free(&group)), copy;
}

// Collective.
NOINLINE void __adjoin_mpi_make_twin(Comm comm) {
  if (comm == &ompi_mpi_comm_null || find_twin(comm)) return;
  int size, *world_ranks = world_ranks_of(comm, &size);
  if (!world_ranks) return;
  Comm copy = __adjoin_mpi_copy_comm(comm);
  Twin *twin = attach_twin(comm);
  twin->comm = copy, twin->size = size;
  check(PMPI_Comm_rank(comm, &twin->rank));
  if (process->control) twin->world_ranks = world_ranks;
  else free(world_ranks);
}

NOINLINE Twin *__adjoin_mpi_twin_of(Exchange *exchange, Comm comm) {
  if (comm == exchange->last_comm) return exchange->last_twin;
  Twin *twin = find_twin(comm);
  if (!twin) {
    twin = attach_twin(comm);
    check(PMPI_Comm_idup(comm, &twin->comm, &twin->request));
  }
  exchange->last_comm = comm;
  return exchange->last_twin = twin;
}

NOINLINE Comm __adjoin_mpi_comm_of(Twin *twin) {
  if (twin->request == &ompi_request_null) return twin->comm;
  for (double start = PMPI_Wtime(); !is_done(&twin->request, NULL);)
    if (PMPI_Wtime() - start > SECONDS_FOR_LATE_TWIN)
      __adjoin_stop("some rank of an MPI communicator has come to no derivative: start MPI and make the communicator "
                    "from C or C++, in the executable that has the derivatives, or make one of the ranks that take part");
  return twin->comm;
}
