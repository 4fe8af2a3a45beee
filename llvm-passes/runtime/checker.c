// Runs the checker's script beside the program. src/checker/script.rs describes each order.
#include "checker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The same as `Order` there.
enum { END, CLEAR, MOVE, MERGE, IF_BIT, IF_EQUAL, SEED, COMPUTE, CLAIM, OUTPUT, PASS,
       LOAD, STORE, COPY, FILL, PEEK, MARK, ALLOCATE, FREE, GLOBAL };

// In a claim: the value is a pointer. In a prediction: which memory that the function did not allocate may be meant.
enum { IS_POINTER = 64, ANY_MEMORY = 1, SHADOWED_MEMORY = 2, CONSTANT_MEMORY = 4 };

// A pointer's label is that of this byte, which neither alignment nor a tag changes.
enum { POINTER_BYTE = 4 };

typedef struct {
  int32_t is_global, object, low, high, stride, residue;
} Place;

typedef struct {
  uint32_t others, count;
  Place places[];
} Prediction;

typedef struct Checker {
  const uint32_t *script;
  const char *sites;
  // Threads take turns, for one run of orders each.
  atomic_bool lock, has_retired;
  Labels memory;
  struct Frame *frames;
  uint32_t global_count;
  bool has_inactive_globals;
  Block globals[];
} Checker;

// The labels of one call's values. Its parameters come first.
typedef struct Frame {
  Checker *checker;
  const Tape *tape;
  // The list holds those that an exception has left behind, too.
  struct Frame *next, **link, *caller;
  // Where the arguments of the call that it is making are. The result follows them.
  uint32_t passed;
  Label labels[];
} Frame;

// One access of the program's.
typedef struct {
  uintptr_t address;
  // Whether it is to memory of the caller's that has a shadow.
  bool is_shadowed;
  bool is_output, is_inactive;
} Access;

static const Label NOTHING = {.kind = CONSTANT}, ANY_INPUT = {.kind = INPUT, .formats = ALL_FORMATS};

static _Noreturn void fail(const char *fault, const char *site, const char *sequel, const char *second_site) {
  char message[1600];
  snprintf(message, sizeof message, "the analysis is wrong: %s\n  in %s%s%s\n  fix: report this as a bug, with the program",
           fault, site, sequel, second_site);
  __adjoin_stop(message);
}

static void require_kept(const Checker *checker, Label label, bool is_float, uint32_t site) {
  // An input that was only ever moved as bytes may be an integer.
  if (label.dropped && label.dropped == label.formats && (label.kind == DERIVED || is_float))
    fail("it calls data inactive that depends on an active input", checker->sites + label.site,
         "\n  and that reaches an active output\n  in ", checker->sites + site);
}

static void claim(Label *label, uint32_t formats, uint32_t site) {
  if (label->kind == INPUT && formats & IS_POINTER) label->formats = label->dropped = 0;
  uint8_t dropped = label->formats & ~formats & ~label->dropped;
  if (dropped) label->dropped |= dropped, label->site = site;
}

// One path that has lost its derivative makes the whole result wrong.
static void merge(Label *into, Label label) {
  if (label.kind > into->kind || (label.kind == into->kind && label.dropped > into->dropped)) *into = label;
}

static void compute(Label *result, uint32_t format, Label operand, uint32_t operand_formats) {
  uint8_t formats = operand.formats & operand_formats;
  // Where any format will do, the operand is an integer, which is not taken for a float on trust.
  if (!formats || (operand.kind == INPUT && operand_formats == ALL_FORMATS)) return;
  merge(result, (Label){operand.site, DERIVED, format, operand.dropped & formats ? format : 0});
}

static bool is_in(const Place *place, const Block *block, uintptr_t address) {
  if (!block || (int32_t)block->object != place->object || address < block->start || address >= block->end) return false;
  int64_t offset = (int64_t)(address - block->start);
  return offset >= place->low && (offset <= place->high || place->high == INT32_MAX) &&
         (place->stride < 2 || (offset - place->residue) % place->stride == 0);
}

static Access locate(Checker *checker, uintptr_t address, const Label *pointer, const Block **blocks) {
  for (int tree = 0; tree < TREES; tree++) blocks[tree] = __adjoin_checker_block(&checker->memory, tree, address);
  const Block *own = blocks[CARVED] ? blocks[CARVED] : blocks[ORDINARY];
  Access access = {address, .is_shadowed = !own && pointer[POINTER_BYTE].kind == INPUT};
  access.is_output = access.is_shadowed || (own && own->is_output);
  for (uint32_t i = 0; checker->has_inactive_globals && i < checker->global_count; i++) {
    const Block *global = &checker->globals[i];
    access.is_inactive |= global->is_inactive && global->start <= address && address < global->end;
  }
  return access;
}

// `order` names the pointer, the prediction and the site.
static Access check(const Frame *frame, uintptr_t address, const uint32_t *order) {
  Checker *checker = frame->checker;
  const Prediction *prediction = (const Prediction *)(checker->script + order[1]);
  const Block *blocks[TREES];
  Access access = locate(checker, address, frame->labels + order[0], blocks);
  uint32_t callers = blocks[ORDINARY] ? 0 : access.is_shadowed ? SHADOWED_MEMORY : SHADOWED_MEMORY | CONSTANT_MEMORY;
  if (prediction->others & (ANY_MEMORY | callers)) return access;
  for (const Place *place = prediction->places; place < prediction->places + prediction->count; place++)
    if (place->is_global ? is_in(place, &checker->globals[place->object], address)
                         : is_in(place, blocks[ORDINARY], address) || is_in(place, blocks[CARVED], address))
      return access;
  fail("an access is outside the memory that it predicts", checker->sites + order[2], "", "");
}

static void read_labels(Checker *checker, Access access, size_t offset, Label *labels, size_t bytes) {
  __adjoin_checker_refresh(&checker->memory, access.address + offset, bytes);
  for (size_t i = 0; i < bytes; i++) {
    const Label *known = __adjoin_checker_label(&checker->memory, access.address + offset + i, false);
    labels[i] = known && known->kind != UNTOUCHED ? *known : access.is_shadowed ? ANY_INPUT : NOTHING;
  }
}

// The address of a block has been stored where the caller will find it.
static void hand_over(Checker *checker, uint32_t object, const uint8_t *pointer, uint32_t site) {
  uintptr_t address;
  memcpy(&address, pointer, sizeof address);
  Block *block = __adjoin_checker_block(&checker->memory, ORDINARY, address);
  if (!block || block->object != object || block->is_output) return;
  block->is_output = true;
  for (uintptr_t at = block->start; at < block->end; at++) {
    const Label *label = __adjoin_checker_label(&checker->memory, at, false);
    if (label) require_kept(checker, *label, false, site);
  }
}

// What a write is claimed to hold, and where it is in the source.
typedef struct {
  uint32_t formats, site;
  bool is_float;
} Claim;

// `values` are the bytes that the memory holds once it is written.
static void write_labels(Checker *checker, Access access, size_t offset, const Label *labels, const uint8_t *values,
                         size_t bytes, Claim claimed) {
  bool matters = access.is_shadowed;
  for (size_t i = 0; i < bytes; i++) matters |= labels[i].kind > CONSTANT;
  for (size_t i = 0; i < bytes; i++) {
    Label label = labels[i].kind > CONSTANT && !access.is_inactive ? labels[i] : NOTHING;
    claim(&label, claimed.formats, claimed.site);
    if (access.is_output) require_kept(checker, label, claimed.is_float, claimed.site);
    if (access.is_output && label.kind == OWN_ADDRESS && i % 8 == POINTER_BYTE && i - POINTER_BYTE + 8 <= bytes)
      hand_over(checker, label.site, values + i - POINTER_BYTE, claimed.site);
    label.seen = values[i];
    Label *cell = __adjoin_checker_label(&checker->memory, access.address + offset + i, matters);
    if (cell) *cell = label;
  }
}

// Runs before the program's own copy, and in pieces whose order allows for an overlap.
static void copy(Checker *checker, Access to, Access from, size_t bytes, Claim claimed) {
  Label labels[LABELS_IN_PAGE];
  size_t pieces = (bytes + LABELS_IN_PAGE - 1) / LABELS_IN_PAGE;
  for (size_t piece = 0; piece < pieces; piece++) {
    size_t offset = (to.address < from.address ? piece : pieces - 1 - piece) * LABELS_IN_PAGE;
    size_t count = bytes - offset < LABELS_IN_PAGE ? bytes - offset : LABELS_IN_PAGE;
    read_labels(checker, from, offset, labels, count);
    write_labels(checker, to, offset, labels, (const uint8_t *)from.address + offset, count, claimed);
  }
}

static void fill(Checker *checker, Access access, size_t bytes) {
  if (!access.is_shadowed) return __adjoin_checker_forget(&checker->memory, access.address, bytes);
  for (size_t i = 0; i < bytes; i++) *__adjoin_checker_label(&checker->memory, access.address + i, true) = NOTHING;
}

// What code that is not watched finds in the first float behind a pointer.
static Label peek(Frame *frame, uintptr_t address, uint32_t pointer, uint32_t last_byte) {
  const Block *blocks[TREES];
  Label label;
  read_labels(frame->checker, locate(frame->checker, address, frame->labels + pointer, blocks), last_byte, &label, 1);
  return label;
}

// Such code has written floats. Only the function's own blocks are known to be safe to read.
static void mark(Checker *checker, uintptr_t address, size_t bytes, Label label, uint32_t width) {
  const Block *block = __adjoin_checker_block(&checker->memory, ORDINARY, address);
  if (!block || label.kind != DERIVED) return;
  if (bytes > block->end - address) bytes = block->end - address;
  for (size_t i = 0; i < bytes - bytes % width; i++) {
    Label *cell = __adjoin_checker_label(&checker->memory, address + i, true);
    *cell = i % width == width - 1 ? label : NOTHING;
    cell->seen = ((const uint8_t *)address)[i];
  }
}

static void release_block(Checker *checker, uintptr_t address) {
  Block *block = __adjoin_checker_block(&checker->memory, ORDINARY, address);
  if (!block || block->start != address) return;
  __adjoin_checker_forget(&checker->memory, address, block->end - address);
  __adjoin_checker_drop_block(&checker->memory, ORDINARY, block);
}

// From then on no frame is made or freed, since a replay may use one after its function has returned.
static bool has_retired(const Frame *frame) {
  if (!frame->checker->has_retired && frame->tape->unreversed) frame->checker->has_retired = true;
  return frame->checker->has_retired;
}

// An order is its code, the number of its operands, and those. `a`, `b` and `c` are for the last of a run.
NOINLINE void __adjoin_checker_run(Frame *frame, size_t start, uintptr_t a, uintptr_t b, uintptr_t c) {
  if (has_retired(frame)) return;
  Checker *checker = frame->checker;
  Label *labels = frame->labels;
  bool skips = false;
  acquire_lock(&checker->lock);
  for (const uint32_t *order = checker->script + start; *order != END; order += 1 + (*order >> 8)) {
    const uint32_t *x = order + 1;
    if (skips) {
      skips = false;
      continue;
    }
    switch (*order & 255) {
    case CLEAR: memset(labels + x[0], 0, x[1] * sizeof *labels); break;
    case MOVE: memmove(labels + x[0], labels + x[1], x[2] * sizeof *labels); break;
    case MERGE:
      for (uint32_t i = 0; i < x[2]; i++)
        if (x[3] || labels[x[1] + i].kind == DERIVED) merge(&labels[x[0] + i], labels[x[1] + i]);
      break;
    case IF_BIT: skips = !(a >> x[0] & 1); break;
    case IF_EQUAL: skips = a != x[0]; break;
    case SEED:
      for (uint32_t i = 0; i < x[1]; i++) labels[x[0] + i] = x[2] ? (Label){0, DERIVED, x[2]} : ANY_INPUT;
      break;
    case COMPUTE: compute(labels + x[0], x[1], labels[x[2]], x[3]); break;
    case CLAIM:
      for (uint32_t i = 0; i < x[1]; i++) claim(&labels[x[0] + i], x[2], x[3]);
      break;
    case OUTPUT:
      for (uint32_t i = 0; i < x[1]; i++) require_kept(checker, labels[x[0] + i], true, x[2]);
      break;
    case PASS: frame->passed = x[0]; break;
    case LOAD: read_labels(checker, check(frame, a, x), 0, labels + x[3], x[4]); break;
    case STORE:
      write_labels(checker, check(frame, a, x), 0, labels + x[3], (const uint8_t *)a, x[4], (Claim){x[5], x[2], x[6]});
      break;
    case COPY:
      if (c) copy(checker, check(frame, a, x), check(frame, b, x + 3), c, (Claim){x[6], x[2]});
      break;
    case FILL:
      if (b) fill(checker, check(frame, a, x), b);
      break;
    case PEEK: labels[x[0]] = peek(frame, a, x[1], x[2]); break;
    case MARK: mark(checker, a, b, labels[x[0]], x[1]); break;
    case ALLOCATE:
      __adjoin_checker_add_block(&checker->memory, (int)x[2], (Block){a, a + b, x[1]});
      memset(labels + x[0], 0, sizeof a * sizeof *labels);
      if (x[3]) labels[x[0] + POINTER_BYTE] = (Label){x[1], OWN_ADDRESS};
      break;
    case FREE: release_block(checker, a); break;
    case GLOBAL:
      checker->globals[x[0]] = (Block){a, a + b, x[0], .is_inactive = x[1]};
      checker->has_inactive_globals |= x[1];
      break;
    }
  }
  release_lock(&checker->lock);
}

static Frame *add_frame(Checker *checker, const Tape *tape, size_t label_count) {
  Frame *frame = __adjoin_zeros(sizeof *frame + label_count * sizeof(Label));
  frame->checker = checker, frame->tape = tape;
  acquire_lock(&checker->lock);
  frame->next = checker->frames, frame->link = &checker->frames;
  if (frame->next) frame->next->link = &frame->next;
  checker->frames = frame;
  release_lock(&checker->lock);
  return frame;
}

NOINLINE Frame *__adjoin_checker_enter(const Tape *tape, Frame *caller, size_t label_count, size_t parameter_bytes) {
  if (has_retired(caller)) return caller;
  Frame *frame = add_frame(caller->checker, tape, label_count);
  frame->caller = caller;
  memcpy(frame->labels, caller->labels + caller->passed, parameter_bytes * sizeof(Label));
  return frame;
}

NOINLINE void __adjoin_checker_leave(Frame *frame, size_t parameter_bytes, size_t result, size_t result_bytes) {
  if (has_retired(frame)) return;
  Frame *caller = frame->caller;
  memcpy(caller->labels + caller->passed + parameter_bytes, frame->labels + result, result_bytes * sizeof(Label));
  acquire_lock(&frame->checker->lock);
  *frame->link = frame->next;
  if (frame->next) frame->next->link = frame->link;
  release_lock(&frame->checker->lock);
  free(frame);
}

static void release_checker(void *pointer, size_t first, size_t second) {
  Checker *checker = pointer;
  for (Frame *frame = checker->frames, *next; frame; frame = next) next = frame->next, free(frame);
  __adjoin_checker_drop_labels(&checker->memory);
  free(checker);
}

// Gives the root's frame. All that the checker holds goes with the tape, so an exception leaves nothing behind.
NOINLINE Frame *__adjoin_checker_begin(Tape *tape, size_t label_count, const uint32_t *script, const char *sites,
                                       size_t global_count) {
  Checker *checker = __adjoin_zeros(sizeof *checker + global_count * sizeof(Block));
  checker->script = script, checker->sites = sites, checker->global_count = (uint32_t)global_count;
  __adjoin_defer_free(tape, release_checker, checker, 0, 0);
  return add_frame(checker, tape, label_count);
}
