// The rules that models/mpi.c calls. They differ in what they tell the engine about their buffers.
#include "../open_mpi.h"
#include "rule.h"

Tape *__adjoin_begin(void);

// The engine reads `name`, `type` and `routine`, by their positions.
#define REST const char *name, Datatype type, Routine routine, int count, int extent, int peer, int tag, struct Handle *object, Comm comm
#define REST_ROLES "plain plain plain plain plain plain plain plain plain"

#define RUN(tape, is_forward_mode, width, target_shadow, source_shadow)                                                \
  __adjoin_mpi_run(tape, is_forward_mode,                                                                              \
                   &(Arguments){{target, target_shadow, target_bytes}, {source, source_shadow, source_bytes}, comm,    \
                                type, object, peer, tag, count, routine, extent, width})

// `SHADOW` says whether the buffers are followed by shadows. RULED itself runs only on a path that aborts or throws.
#define MPI_RULE(rule, element, width, SHADOW, traits)                                                                 \
  ROLES(rule, "writes:" #element " bytes reads:" #element " bytes " REST_ROLES "; remote repeatable" traits)           \
  long RULED(rule)(BUFFERS(WITHOUT), REST) { return (long)RUN(__adjoin_begin(), false, 0, NULL, NULL); }               \
  long TANGENT(rule)(Tape * tape, BUFFERS(SHADOW), REST) {                                                             \
    return (long)RUN(tape, true, width, SHADOW##_VALUE(target_shadow), SHADOW##_VALUE(source_shadow));                 \
  }                                                                                                                    \
  long AUGMENTED(rule)(Tape * tape, void **record, uint64_t lasting, BUFFERS(SHADOW), REST) {                          \
    return (long)(*record = RUN(tape, false, width, SHADOW##_VALUE(target_shadow), NULL));                             \
  }                                                                                                                    \
  void REVERSE(rule)(Tape * tape, void *record, BUFFERS(SHADOW), REST) {                                               \
    __adjoin_mpi_reverse(record, routine, SHADOW##_VALUE(target_shadow), SHADOW##_VALUE(source_shadow));               \
  }

#define BUFFERS(SHADOW) char *target, SHADOW(target_shadow) size_t target_bytes, char *source, SHADOW(source_shadow) size_t source_bytes
#define WITH(shadow) char *shadow,
#define WITH_VALUE(shadow) shadow
#define WITHOUT(shadow)
#define WITHOUT_VALUE(shadow) NULL

MPI_RULE(mpi_doubles, double, sizeof(double), WITH, "")
MPI_RULE(mpi_floats, float, sizeof(float), WITH, "")
MPI_RULE(mpi_bytes, char, 0, WITHOUT, "")
// Nothing may touch the buffer of MPI_Irecv until its wait, so the engine can take it as written at once.
MPI_RULE(mpi_doubles_later, double, sizeof(double), WITH, " lingers")
MPI_RULE(mpi_floats_later, float, sizeof(float), WITH, " lingers")

ROLES(mpi_ask, "plain plain; repeatable")
long RULED(mpi_ask)(Question question, void *subject) { return __adjoin_mpi_answer(question, subject); }
WITHOUT_SWEEPS(mpi_ask)
