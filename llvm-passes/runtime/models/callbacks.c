// The rule behind `adjoin_grad::Rule`: a function from one array to another, whose sweeps are callbacks.
#include "rule.h"

// Lengths are in bytes. `state` is a copy of the rule's own data.
typedef struct {
  void (*call)(const void *state, const void *x, size_t x_bytes, void *y, size_t y_bytes);
  // The first sets dy, and the second adds to dx.
  void (*tangent)(const void *state, const void *x, void *dx, size_t x_bytes, const void *y, void *dy, size_t y_bytes);
  void (*adjoint)(const void *state, const void *x, void *dx, size_t x_bytes, const void *y, void *dy, size_t y_bytes);
} Callbacks;

typedef struct {
  const void *state, *x, *y;
} Kept;

#define OWN const Callbacks *rule, const void *state, size_t state_bytes, const void *x, size_t x_bytes, void *y, size_t y_bytes
#define PARAMETERS                                                                                                     \
  const Callbacks *rule, const void *state, size_t state_bytes, const void *x, void *dx, size_t x_bytes, void *y,      \
      void *dy, size_t y_bytes

static void tangent(PARAMETERS) {
  rule->call(state, x, x_bytes, y, y_bytes);
  if (dy) memset(dy, 0, y_bytes);
  if (dy && dx) rule->tangent(state, x, dx, x_bytes, y, dy, y_bytes);
}

static void augmented(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {
  rule->call(state, x, x_bytes, y, y_bytes);
  if (!dx || !dy) return;
  Kept *kept = *record = on_tape(tape, sizeof *kept);
  *kept = (Kept){keep(tape, lasting, 1, state, state_bytes), keep(tape, lasting, 3, x, x_bytes), keep(tape, lasting, 5, y, y_bytes)};
}

static void reverse(Kept *kept, const Callbacks *rule, void *dx, size_t x_bytes, void *dy, size_t y_bytes) {
  if (dy && dx) rule->adjoint(kept->state, kept->x, dx, x_bytes, kept->y, dy, y_bytes);
  if (dy) memset(dy, 0, y_bytes);
}

#define ARGUMENTS rule, state, state_bytes, x, dx, x_bytes, y, dy, y_bytes
#define DEFINE(name, type)                                                                                             \
  ROLES(name, "plain reads:char bytes rereads:" #type " bytes writes:" #type " bytes; repeatable")                     \
  void RULED(name)(OWN) { rule->call(state, x, x_bytes, y, y_bytes); }                                                 \
  void TANGENT(name)(Tape *tape, PARAMETERS) { tangent(ARGUMENTS); }                                                   \
  void AUGMENTED(name)(Tape *tape, void **record, uint64_t lasting, PARAMETERS) {                                      \
    augmented(tape, record, lasting, ARGUMENTS);                                                                       \
  }                                                                                                                    \
  void REVERSE(name)(Tape *tape, Kept *kept, PARAMETERS) { reverse(kept, rule, dx, x_bytes, dy, y_bytes); }            \
  void MODEL(__adjoin_##name)(OWN) { CALL_RULED(name)(rule, state, state_bytes, x, x_bytes, y, y_bytes); }

DEFINE(apply_rule_f32, float)
DEFINE(apply_rule_f64, double)
