// A rule is a function whose sweeps are written by hand. A model calls RULED(name), and where derivatives pass
// through that call, the engine calls the sweeps instead:
//
//   ROLES(name, "plain rereads:double bytes active; repeatable")
//   R    RULED(name)(int n, const double *x, size_t bytes, double a)
//   R    TANGENT(name)(Tape *, PARAMETERS)                                  forward mode
//   R    AUGMENTED(name)(Tape *, void **record, uint64_t lasting, PARAMETERS)  reverse mode, forward sweep
//   void REVERSE(name)(Tape *, void *record, PARAMETERS)                    reverse mode, reverse sweep
//
// TANGENT and AUGMENTED do the work of RULED too. PARAMETERS are its own, where each `active` float and each pointer to
// floats is followed by a pointer to its derivative. If R is a float, a last pointer leads to the result's.
// **Such a pointer is null where there is no derivative.** AUGMENTED only tests them, unless the rule `lingers`.
// TANGENT sets the tangents of what is written. REVERSE consumes those adjoints, and adds to those of what is read.
//
// ROLES has one word for each parameter. TYPE is float, double, int or char.
//   plain         passed on as it is. If it is a pointer, it leads to nothing that the program's own code writes.
//   active        a float
//   reads:TYPE    a pointer to the lowest element that is read. `writes` and `updates` are alike.
//   rereads:TYPE  is read, and REVERSE wants it too: see `keep`
//   bytes         a size_t: how far the pointer before it reaches. It may be left out, at a cost in precision.
//   ...           all the rest are plain
// After a semicolon come traits:
//   repeatable    has no other effect, so a checkpointed loop may run it again. Every pointer needs its `bytes`.
//   remote        trades derivatives with another process, so its sweeps always run: what it writes is taken to
//                 depend on active inputs, and what it reads to reach active outputs
//   constant      what it writes has no derivative. Its sweeps only end those that were there.
//   peeks         reads through its plain pointers, but only what the code beside it reads
//   lingers       another rule's sweep uses its shadows later. That sweep must borrow, as lending.h says, where a
//                 shadow is the pointer itself.
#pragma once
#include <stdint.h>
#include <string.h>

#include "../tape.h"
#include "model.h"

#define RULE_PART(part, name) __adjoin_##part##_##name
#define ROLES(name, text) const char *RULE_PART(roles, name)(void) { return text; }
// Weak, so that its calls are left as they are written.
#define RULED(name) __attribute__((weak, noinline)) RULE_PART(ruled, name)
#define CALL_RULED(name) RULE_PART(ruled, name)
#define TANGENT(name) RULE_PART(tangent, name)
#define AUGMENTED(name) RULE_PART(augmented, name)
#define REVERSE(name) RULE_PART(adjoint, name)
// RULED as ordinary code, for a derivative that is differentiated again. Without it, that is refused.
#define BY_LOOPS(name) RULE_PART(model_by_loops, name)

// For a rule that no derivative passes through.
#define WITHOUT_SWEEPS(name)                                                                                           \
  void TANGENT(name)(void) {}                                                                                          \
  void AUGMENTED(name)(void) {}                                                                                        \
  void REVERSE(name)(void) {}

// A routine of the library that a model stands for, by the name that the program's own copy of that library has.
#define LIBRARY(name) LIBRARY_OF_EXPANDED(name)
#define LIBRARY_OF_EXPANDED(name) __adjoin_library_##name

// Memory that lasts until the reverse sweep has passed.
static inline void *on_tape(Tape *tape, size_t bytes) { return __adjoin_reserve_object(tape, bytes, 16); }

// Whether the memory of a `rereads` parameter, counted from zero among those of RULED, lasts until REVERSE.
static inline bool lasts(uint64_t lasting, unsigned parameter) { return lasting >> parameter & 1; }

// The bytes of a `rereads` parameter as they are now, for REVERSE.
static inline const void *keep(Tape *tape, uint64_t lasting, unsigned parameter, const void *data, size_t bytes) {
  return lasts(lasting, parameter) ? data : memcpy(on_tape(tape, bytes), data, bytes);
}
