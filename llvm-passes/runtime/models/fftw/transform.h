// A transform of packed arrays. It is linear, and its transpose is its partner between two diagonal weightings.

// The last nine are FFTW's for reals, in its order.
typedef enum {
  FORWARD, BACKWARD, TO_HALF, FROM_HALF, R2HC, HC2R, DHT, REDFT00, REDFT01, REDFT10, REDFT11, RODFT00, RODFT01, RODFT10, RODFT11
} Kind;

// What a plan does, in 64-bit fields so that it has no gaps. Only the last dimension is ever TO_HALF or FROM_HALF.
typedef struct Shape {
  int64_t rank, count, inputs, outputs, lengths[MOST_DIMENSIONS], kinds[MOST_DIMENSIONS];
} Shape;

typedef enum { NONE, INNER, FIRST, LAST } Weighted;

// The transpose divides some entries by two before the partner, and multiplies some by two after it.
static const struct { Kind partner; Weighted before, after; } TRANSPOSES[] = {
    [FORWARD] = {BACKWARD},               [BACKWARD] = {FORWARD},
    [TO_HALF] = {FROM_HALF, INNER},       [FROM_HALF] = {TO_HALF, NONE, INNER},
    [R2HC] = {HC2R, INNER},               [HC2R] = {R2HC, NONE, INNER},
    [DHT] = {DHT},                        [REDFT00] = {REDFT00, INNER, INNER},
    [REDFT01] = {REDFT10, NONE, FIRST},   [REDFT10] = {REDFT01, FIRST},
    [RODFT01] = {RODFT10, NONE, LAST},    [RODFT10] = {RODFT01, LAST},
    [REDFT11] = {REDFT11},                [RODFT00] = {RODFT00},
    [RODFT11] = {RODFT11},
};

static void weigh(const Shape *shape, bool is_after, REAL *x, size_t count) {
  size_t run = shape->kinds[0] < R2HC ? 2 : 1;
  for (int d = (int)shape->rank - 1; d >= 0; d--) {
    Kind kind = shape->kinds[d];
    Weighted which = is_after ? TRANSPOSES[kind].after : TRANSPOSES[kind].before;
    size_t n = shape->lengths[d], stored = kind == TO_HALF || kind == FROM_HALF ? n / 2 + 1 : n;
    for (size_t start = 0, i = 0; which && start < count; start += run, i = i + 1 < stored ? i + 1 : 0) {
      bool is_inner = i > 0 && (kind == REDFT00 ? i + 1 < n : 2 * i != n), is_end = i == (which == FIRST ? 0 : n - 1);
      // An end is weighted the other way.
      REAL factor = !(which == INNER ? is_inner : is_end) ? 1 : is_after == (which == INNER) ? 2 : 0.5;
      for (size_t j = 0; j < run; j++) x[start + j] *= factor;
    }
    run *= stored;
  }
}

// FFTW's planner serves one thread at a time. Plans are kept until the derivative ends.
typedef struct Kept {
  struct Kept *next;
  Shape shape;
  Plan *plan;
  REAL *in, *out;
} Kept;

typedef struct {
  Attachment attachment;
  Kept *first;
} Plans;

atomic_bool FFTW(adjoin_planner_lock);
void OWN(execute)(const Plan *);

static void drop_plans(Attachment *plans) {
  acquire_lock(&FFTW(adjoin_planner_lock));
  for (Kept *kept = ((Plans *)plans)->first, *next; kept; kept = next)
    next = kept->next, OWN(destroy_plan)(kept->plan), free(kept->in), free(kept->out), free(kept);
  release_lock(&FFTW(adjoin_planner_lock));
}

static Kept *plan_for(Plans *plans, const Shape *shape) {
  for (Kept *kept = plans->first; kept; kept = kept->next)
    if (!memcmp(&kept->shape, shape, sizeof *shape)) return kept;
  enum { ESTIMATE = 1 << 6 };
  int rank = (int)shape->rank, count = (int)shape->count, n[MOST_DIMENSIONS], kinds[MOST_DIMENSIONS];
  for (int d = 0; d < rank; d++) n[d] = (int)shape->lengths[d], kinds[d] = (int)shape->kinds[d] - R2HC;
  REAL *in = aligned(shape->inputs * sizeof(REAL)), *out = aligned(shape->outputs * sizeof(REAL));
  int ins = (int)(shape->inputs / count), outs = (int)(shape->outputs / count);
#define PACKED(in_parts, out_parts) rank, n, count, in, NULL, 1, ins / in_parts, out, NULL, 1, outs / out_parts
  Kind last = shape->kinds[rank - 1];
  acquire_lock(&FFTW(adjoin_planner_lock));
  Plan *plan = !in || !out         ? NULL
               : last == TO_HALF   ? OWN(plan_many_dft_r2c)(PACKED(1, 2), ESTIMATE)
               : last == FROM_HALF ? OWN(plan_many_dft_c2r)(PACKED(2, 1), ESTIMATE)
               : last < R2HC       ? OWN(plan_many_dft)(PACKED(2, 2), last == FORWARD ? -1 : 1, ESTIMATE)
                                   : OWN(plan_many_r2r)(PACKED(1, 1), kinds, ESTIMATE);
  release_lock(&FFTW(adjoin_planner_lock));
  if (!plan) stop("FFTW cannot plan the derivative of a transform");
  Kept *kept = allocate_or_stop(sizeof *kept);
  *kept = (Kept){plans->first, *shape, plan, in, out};
  return plans->first = kept;
}

// out = transform(in). With `is_transposed`, out += transposed transform(in).
static void transform(Tape *tape, Shape shape, bool is_transposed, const REAL *in, REAL *out) {
  if (!shape.count) return;
  Plans own = {0}, *plans = tape ? (Plans *)__adjoin_attached(tape, TRANSPOSES, sizeof(Plans), drop_plans) : &own;
  Shape done = shape;
  if (is_transposed) done.inputs = shape.outputs, done.outputs = shape.inputs;
  for (int d = 0; is_transposed && d < shape.rank; d++) done.kinds[d] = TRANSPOSES[shape.kinds[d]].partner;
  Kept *kept = plan_for(plans, &done);
  memcpy(kept->in, in, done.inputs * sizeof(REAL));
  if (is_transposed) weigh(&shape, false, kept->in, done.inputs);
  OWN(execute)(kept->plan);
  if (is_transposed) weigh(&shape, true, kept->out, done.outputs);
  for (int64_t i = 0; i < done.outputs; i++) out[i] = is_transposed ? out[i] + kept->out[i] : kept->out[i];
  drop_plans(&own.attachment);
}

// The shape is passed in words, since the plan may be gone by the reverse sweep.
#define SHAPE int64_t rank, int64_t count, int64_t kinds, int64_t n0, int64_t n1, int64_t n2, int64_t n3
#define PARAMETERS SHAPE, const REAL *in, REAL *din, size_t in_bytes, REAL *out, REAL *dout, size_t out_bytes
#define UNPACKED unpacked(rank, count, kinds, (int64_t[]){n0, n1, n2, n3}, in_bytes, out_bytes)

// Each word has two lengths, and `kinds` has a byte for each.
static Shape unpacked(int64_t rank, int64_t count, int64_t kinds, const int64_t *pairs, size_t in_bytes, size_t out_bytes) {
  Shape shape = {rank, count, in_bytes / sizeof(REAL), out_bytes / sizeof(REAL)};
  for (int d = 0; d < rank; d++) shape.lengths[d] = (uint32_t)(pairs[d / 2] >> d % 2 * 32), shape.kinds[d] = kinds >> 8 * d & 0xff;
  return shape;
}

ROLES(FFTW(transform), "plain plain plain plain plain plain plain reads:" TEXT(REAL) " bytes writes:" TEXT(REAL) " bytes; repeatable")

void RULED(FFTW(transform))(SHAPE, const REAL *in, size_t in_bytes, REAL *out, size_t out_bytes) { transform(NULL, UNPACKED, false, in, out); }

void TANGENT(FFTW(transform))(Tape *tape, PARAMETERS) {
  transform(tape, UNPACKED, false, in, out);
  if (dout && din) transform(tape, UNPACKED, false, din, dout);
  else if (dout) memset(dout, 0, out_bytes);
}

void AUGMENTED(FFTW(transform))(Tape *tape, void **record, uint64_t lasting, PARAMETERS) { transform(tape, UNPACKED, false, in, out); }

void REVERSE(FFTW(transform))(Tape *tape, void *record, PARAMETERS) {
  if (dout && din) transform(tape, UNPACKED, true, dout, din);
  if (dout) memset(dout, 0, out_bytes);
}
