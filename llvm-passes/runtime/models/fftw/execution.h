// Running a plan.

typedef enum {
  RANK, COUNT, KINDS, LENGTHS, FAMILY = LENGTHS + MOST_DIMENSIONS / 2,
  // Of the input or the output: how many lines its last dimension makes, and then of each its length, step and start.
  LINES, LINE_LENGTH, STEP, START,
} Question;

static Kind kind_of(const Family *family, const Tensor *shape, int64_t kind, int d) {
  enum { INTERNAL_DHT = 8 };
  if (*family == REAL_TO_REAL) return kind == INTERNAL_R2HC ? R2HC : kind == INTERNAL_HC2R ? HC2R : DHT + kind - INTERNAL_DHT;
  bool is_back = *family == HALF_COMPLEX && kind == INTERNAL_HC2R;
  return (*family == HALF_COMPLEX && d + 1 >= shape->rank ? TO_HALF : FORWARD) + is_back;
}

// A transform of one point has no dimension to FFTW, and here has one.
ROLES(FFTW(ask), "...; repeatable")
WITHOUT_SWEEPS(FFTW(ask))
int64_t RULED(FFTW(ask))(const Family *family, const Tensor *shape, const Tensor *repeats, int64_t kinds, Question question,
                         bool is_output, int64_t line) {
  static const Dimension point = {1, 0, 0};
  int rank = shape->rank, outer = rank ? rank - 1 : 0;
  int64_t count = repeats->rank != __INT_MAX__, lines = 1, answer = 0;
  for (int d = 0; count && d < repeats->rank; d++) count *= repeats->dimensions[d].length;
  for (int d = 0; d < outer; d++) lines *= shape->dimensions[d].length;
  const Dimension *last = rank ? &shape->dimensions[outer] : &point;
  bool is_from_half = *family == HALF_COMPLEX && (kinds & 0xff) == INTERNAL_HC2R;
  switch (question) {
    case RANK: return require_known_layout(&(Plan){NULL, &(Problem){family, shape, repeats}}), outer + 1;
    case COUNT: return count;
    case FAMILY: return *family;
    case KINDS:
      for (int d = 0; d <= outer; d++)
        answer |= (int64_t)kind_of(family, shape, *family != REAL_TO_REAL ? kinds & 0xff : rank ? kinds >> 8 * d & 0xff : 0, d) << 8 * d;
      return answer;
    case LINES: return count * lines;
    case LINE_LENGTH: return *family == HALF_COMPLEX && is_output != is_from_half ? last->length / 2 + 1 : last->length;
    case STEP: return is_output ? last->out : last->in;
    case START:
      for (int d = outer + repeats->rank - 1; d >= 0; d--) {
        const Dimension *along = d < repeats->rank ? &repeats->dimensions[d] : &shape->dimensions[d - repeats->rank];
        answer += line % along->length * (is_output ? along->out : along->in), line /= along->length;
      }
      return answer;
    default:
      for (int half = 0, d = 2 * (question - LENGTHS); half < 2 && d <= outer; half++, d++)
        answer |= (rank ? shape->dimensions[d].length : 1) << 32 * half;
      return answer;
  }
}

#define ASK(question, is_output, line) CALL_RULED(FFTW(ask))(problem->family, problem->shape, problem->repeats, kinds, question, is_output, line)

// Complex numbers have their parts in two arrays. So have the reals beside a half-complex array, by turns.
typedef enum { SINGLE, PARTS, BY_TURNS } Pairing;

SPECIALISED size_t packed_count(const Problem *problem, int64_t kinds, bool is_output, Pairing pairing) {
  return ASK(LINES, is_output, 0) * ASK(LINE_LENGTH, is_output, 0) * (pairing == PARTS ? 2 : 1);
}

SPECIALISED void move(const Problem *problem, int64_t kinds, bool is_output, Pairing pairing, REAL *first, REAL *second, REAL *packed) {
  int64_t lines = ASK(LINES, is_output, 0), length = ASK(LINE_LENGTH, is_output, 0), step = ASK(STEP, is_output, 0);
  int64_t firsts = pairing == BY_TURNS ? (length + 1) / 2 : length, seconds = pairing == SINGLE ? 0 : pairing == PARTS ? length : length / 2;
  for (int64_t line = 0, gap = pairing == SINGLE ? 1 : 2; line < lines; line++) {
    int64_t start = ASK(START, is_output, line);
    REAL *row = packed + line * (firsts + seconds);
    for (int64_t i = 0; i < firsts; i++)
      if (is_output) first[start + i * step] = row[gap * i];
      else row[gap * i] = first[start + i * step];
    for (int64_t i = 0; i < seconds; i++)
      if (is_output) second[start + i * step] = row[gap * i + 1];
      else row[gap * i + 1] = second[start + i * step];
  }
}

SPECIALISED void run(const Problem *problem, int64_t kinds, Pairing from, REAL *in, REAL *second_in, Pairing to, REAL *out, REAL *second_out) {
  int64_t rank = ASK(RANK, false, 0);
  size_t in_bytes = packed_count(problem, kinds, false, from) * sizeof(REAL), out_bytes = packed_count(problem, kinds, true, to) * sizeof(REAL);
  REAL *given = allocate_or_stop(in_bytes), *result = allocate_or_stop(out_bytes);
  move(problem, kinds, false, from, in, second_in, given);
  CALL_RULED(FFTW(transform))(rank, ASK(COUNT, false, 0), ASK(KINDS, false, 0), ASK(LENGTHS, false, 0), ASK(LENGTHS + 1, false, 0),
                              ASK(LENGTHS + 2, false, 0), ASK(LENGTHS + 3, false, 0), given, in_bytes, result, out_bytes);
  move(problem, kinds, true, to, out, second_out, result);
  free(given), free(result);
}

SPECIALISED int64_t real_kinds(const Problem *problem) {
  int64_t kinds = 0, rank = ASK(RANK, false, 0);
  for (int64_t d = 0; d < rank; d++) kinds |= (int64_t)(kinds_of(problem)[d] & 0xff) << 8 * d;
  return kinds;
}

// FFTW marks an array that may be unaligned in the low bits of its address.
#define HELD(place) __builtin_align_down(problem->arrays[place], sizeof(REAL))

void MODEL(FFTW(execute))(const Plan *plan) {
  const Problem *problem = plan->problem;
  int64_t kinds = 0, family = ASK(FAMILY, false, 0);
  if (family == REAL_TO_REAL) return run(problem, real_kinds(problem), SINGLE, HELD(0), NULL, SINGLE, HELD(1), NULL);
  if (family == COMPLEX) return run(problem, 0, PARTS, HELD(0), HELD(1), PARTS, HELD(2), HELD(3));
  if (problem->kind == INTERNAL_HC2R) return run(problem, INTERNAL_HC2R, PARTS, HELD(2), HELD(3), BY_TURNS, HELD(0), HELD(1));
  run(problem, INTERNAL_R2HC, BY_TURNS, HELD(0), HELD(1), PARTS, HELD(2), HELD(3));
}

// A backward transform is a forward one with the parts exchanged.
void MODEL(FFTW(execute_dft))(const Plan *plan, REAL *in, REAL *out) {
  bool is_back = plan->sign > 0;
  run(plan->problem, 0, PARTS, in + is_back, in + !is_back, PARTS, out + is_back, out + !is_back);
}

// The odd reals are half a step on.
void MODEL(FFTW(execute_dft_r2c))(const Plan *plan, REAL *in, REAL *out) {
  const Problem *problem = plan->problem;
  int64_t kinds = INTERNAL_R2HC;
  run(problem, kinds, BY_TURNS, in, in + ASK(STEP, false, 0) / 2, PARTS, out, out + 1);
}

void MODEL(FFTW(execute_dft_c2r))(const Plan *plan, REAL *in, REAL *out) {
  const Problem *problem = plan->problem;
  int64_t kinds = INTERNAL_HC2R;
  run(problem, kinds, PARTS, in, in + 1, BY_TURNS, out, out + ASK(STEP, true, 0) / 2);
}

void MODEL(FFTW(execute_r2r))(const Plan *plan, REAL *in, REAL *out) {
  run(plan->problem, real_kinds(plan->problem), SINGLE, in, NULL, SINGLE, out, NULL);
}
