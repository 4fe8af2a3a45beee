// FFTW's own structures, and the making and destroying of plans.

typedef struct Dimension {
  ptrdiff_t length, in, out;
} Dimension;

typedef struct Tensor {
  int rank;
  Dimension dimensions[];
} Tensor;

typedef enum { COMPLEX = 1, REAL_TO_REAL, HALF_COMPLEX } Family;

// The arrays of COMPLEX are the real and the imaginary input, and then output. Those of HALF_COMPLEX are the even and the
// odd reals, and the real and imaginary parts. REAL_TO_REAL has an input, an output, and then a kind for each dimension.
typedef struct Problem {
  const Family *family;
  const Tensor *shape, *repeats;
  REAL *arrays[4];
  int kind;
} Problem;

typedef struct Plan {
  void *steps;
  Problem *problem;
  int sign;
} Plan;

enum { MOST_DIMENSIONS = 8, PROBLEM_BYTES = offsetof(Problem, arrays[2]) + MOST_DIMENSIONS * sizeof(int) };
enum { INTERNAL_R2HC = 0, INTERNAL_HC2R = 4 };

static inline const int *kinds_of(const Problem *problem) { return (const int *)&problem->arrays[2]; }

extern const char FFTW(version)[];
void OWN(destroy_plan)(Plan *);

static void require_known_layout(const Plan *plan) {
  if (memcmp(FFTW(version), "fftw-3.3", 8)) stop("this is not FFTW 3.3 itself, whose plans are the only ones that adjoin can read");
  // A transform of nothing has a rank that stands for minus infinity.
  int rank = plan->problem->shape->rank, repeats = plan->problem->repeats->rank;
  if (rank > MOST_DIMENSIONS || (repeats > MOST_DIMENSIONS && repeats != __INT_MAX__)) stop("an FFTW plan has over 8 dimensions");
}

static size_t bytes_of(const Problem *problem) {
  if (*problem->family == REAL_TO_REAL) return offsetof(Problem, arrays[2]) + problem->shape->rank * sizeof(int);
  return offsetof(Problem, kind) + (*problem->family == HALF_COMPLEX ? sizeof(int) : 0);
}

// The analysis must see that a plan points to its arrays. So a new one moves into memory that the model allocates, as
// FFTW itself would have, and is still a plan to FFTW. Until then it is named by an integer.
typedef uintptr_t Handle;

ROLES(FFTW(word_of), "...")
WITHOUT_SWEEPS(FFTW(word_of))
// A word of the plan or of its problem, by its offset. An array is given by its distance from `origin`, in elements.
uintptr_t RULED(FFTW(word_of))(Handle handle, bool is_of_problem, size_t offset, const REAL *origin) {
  const Plan *plan = (Plan *)handle;
  require_known_layout(plan);
  size_t end = is_of_problem ? bytes_of(plan->problem) : offsetof(Plan, sign) + sizeof(int);
  uintptr_t word = 0;
  if (offset < end) memcpy(&word, (is_of_problem ? (char *)plan->problem : (char *)plan) + offset, end - offset < 8 ? 4 : 8);
  return origin ? (uintptr_t)((REAL *)(word & ~3) - origin) : word;
}

ROLES(FFTW(drop_shell), "...")
WITHOUT_SWEEPS(FFTW(drop_shell))
void RULED(FFTW(drop_shell))(Handle handle) { free(((Plan *)handle)->problem), free((Plan *)handle); }

#define WORD(type, field, origin) CALL_RULED(FFTW(word_of))(handle, _Generic((type){0}, Problem: true, Plan: false), offsetof(type, field), origin)

SPECIALISED Plan *adopt(Handle handle, bool is_real_to_real, REAL *first, REAL *second) {
  if (!handle) return NULL;
  Plan *plan = allocate_or_stop(sizeof *plan);
  Problem *problem = allocate_or_stop(PROBLEM_BYTES);
  *plan = (Plan){(void *)WORD(Plan, steps, NULL), problem, (int)WORD(Plan, sign, NULL)};
  problem->family = (Family *)WORD(Problem, family, NULL);
  problem->shape = (Tensor *)WORD(Problem, shape, NULL), problem->repeats = (Tensor *)WORD(Problem, repeats, NULL);
#define ARRAY(place, origin) problem->arrays[place] = origin + (ptrdiff_t)WORD(Problem, arrays[place], origin)
  ARRAY(0, first);
  if (is_real_to_real) {
    ARRAY(1, second);
    for (size_t at = offsetof(Problem, arrays[2]); at < PROBLEM_BYTES; at += sizeof(int))
      *(int *)((char *)problem + at) = (int)CALL_RULED(FFTW(word_of))(handle, true, at, NULL);
  } else {
    ARRAY(1, first), ARRAY(2, second), ARRAY(3, second), problem->kind = (int)WORD(Problem, kind, NULL);
  }
  CALL_RULED(FFTW(drop_shell))(handle);
  return plan;
}

#define EXPAND(...) __VA_ARGS__
#define PLANNER(name, parameters, arguments, is_real_to_real, first, second)                                           \
  Plan *OWN(name)(EXPAND parameters, unsigned);                                                                        \
  ROLES(FFTW(name), "...")                                                                                             \
  WITHOUT_SWEEPS(FFTW(name))                                                                                           \
  Handle RULED(FFTW(name))(EXPAND parameters, unsigned flags) { return (Handle)OWN(name)(EXPAND arguments, flags); }   \
  Plan *MODEL(FFTW(name))(EXPAND parameters, unsigned flags) {                                                         \
    return adopt(CALL_RULED(FFTW(name))(EXPAND arguments, flags), is_real_to_real, first, second);                     \
  }

#define SIMPLE_PLANNERS(suffix, lengths, passed, kinds, passed_kinds)                                                  \
  PLANNER(plan_dft##suffix, (EXPAND lengths, REAL *in, REAL *out, int sign), (EXPAND passed, in, out, sign), false, in, out) \
  PLANNER(plan_dft_r2c##suffix, (EXPAND lengths, REAL *in, REAL *out), (EXPAND passed, in, out), false, in, out)       \
  PLANNER(plan_dft_c2r##suffix, (EXPAND lengths, REAL *in, REAL *out), (EXPAND passed, in, out), false, out, in)       \
  PLANNER(plan_r2r##suffix, (EXPAND lengths, REAL *in, REAL *out, EXPAND kinds), (EXPAND passed, in, out, EXPAND passed_kinds), true, in, out)

SIMPLE_PLANNERS(_1d, (int a), (a), (int i), (i))
SIMPLE_PLANNERS(_2d, (int a, int b), (a, b), (int i, int j), (i, j))
SIMPLE_PLANNERS(_3d, (int a, int b, int c), (a, b, c), (int i, int j, int k), (i, j, k))
SIMPLE_PLANNERS(, (int rank, const int *n), (rank, n), (const int *kinds), (kinds))

#define MANY int rank, const int *n, int count, REAL *in, const int *in_n, int in_step, int in_gap, REAL *out, const int *out_n, int out_step, int out_gap
#define MANY_PASSED rank, n, count, in, in_n, in_step, in_gap, out, out_n, out_step, out_gap
PLANNER(plan_many_dft, (MANY, int sign), (MANY_PASSED, sign), false, in, out)
PLANNER(plan_many_dft_r2c, (MANY), (MANY_PASSED), false, in, out)
PLANNER(plan_many_dft_c2r, (MANY), (MANY_PASSED), false, out, in)
PLANNER(plan_many_r2r, (MANY, const int *kinds), (MANY_PASSED, kinds), true, in, out)

// The reverse sweep may still read what a plan holds, so FFTW gets a copy to destroy, and the engine sees the frees.
ROLES(FFTW(destroy_steps), "...")
WITHOUT_SWEEPS(FFTW(destroy_steps))
void RULED(FFTW(destroy_steps))(void *steps, const Family *family, const Tensor *shape, const Tensor *repeats) {
  Plan *plan = allocate_or_stop(sizeof *plan);
  *plan = (Plan){steps, allocate_or_stop(sizeof(Problem))};
  *plan->problem = (Problem){family, shape, repeats};
  OWN(destroy_plan)(plan);
}

void MODEL(FFTW(destroy_plan))(Plan *plan) {
  if (!plan) return;
  CALL_RULED(FFTW(destroy_steps))(plan->steps, plan->problem->family, plan->problem->shape, plan->problem->repeats);
  free(plan->problem), free(plan);
}

// These are FFTW's own allocator in all but name.
SPECIALISED void *aligned(size_t bytes) { return aligned_alloc(64, (bytes + 63) / 64 * 64); }
void *MODEL(FFTW(malloc))(size_t bytes) { return aligned(bytes); }
void *MODEL(FFTW(alloc_real))(size_t count) { return aligned(count * sizeof(REAL)); }
void *MODEL(FFTW(alloc_complex))(size_t count) { return aligned(2 * count * sizeof(REAL)); }
void MODEL(FFTW(free))(void *memory) { free(memory); }
