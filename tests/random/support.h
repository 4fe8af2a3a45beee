// Types and routines that random programs use, in either of their files. No routine returns more than 1, or than
// the largest number it is given.

// Declared here, because parsing the standard headers would take longer than compiling a program.
typedef __SIZE_TYPE__ size_t;
typedef __UINTPTR_TYPE__ Address;
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t), *aligned_alloc(size_t, size_t), free(void *);
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t), *memset(void *, int, size_t);
int rand(void);
double sin(double), cos(double), tanh(double), exp(double), log(double), sqrt(double), fabs(double);
double pow(double, double), atan2(double, double), fmax(double, double), fmin(double, double);
float sinf(float);
long double sinl(long double);

#define NOINLINE __attribute__((noinline))
#define INACTIVE __attribute__((annotate("adjoin_inactive")))
#ifdef PRIMAL_ONLY
#define CALL_INACTIVE(function, ...) function(__VA_ARGS__)
#else
void __adjoin_call_inactive(void *, ...);
#define CALL_INACTIVE __adjoin_call_inactive
#endif

enum { LENGTH = 8, ROOM = LENGTH + 4 };

static const double table[LENGTH] = {0.3, -0.8, 1.1, 0.5, -0.2, 0.9, -1.0, 0.7};
static const _Float16 halves[LENGTH] = {0.5, -0.25, 0.75, 0.125, -1, 0.375, -0.625, 0.875};

typedef struct {
  double storage[ROOM], *field0, *field1;
} Workspace;

typedef struct {
  unsigned count;
  float single;
  double real;
  const double *view;
  double pair[2];
} Record;

typedef double Helper(double *a, double *b, const double *c, double s, int n, Workspace *w, Record *shared, int depth);

static double square(double x) { return x * x; }
NOINLINE static double *pick(int first, double *a, double *b) { return first ? a : b; }

NOINLINE static Record blend(Record record, double with) {
  record.count++;
  record.pair[1] = record.real;
  record.real = record.pair[0] * sin(with);
  return record;
}

typedef struct {
  enum { WHOLE, REAL, FLOATS, REFERENCE } tag;
  union {
    long whole;
    double real;
    float floats[2];
    const double *reference;
  } as;
} Cell;

static double cell_value(const Cell *cell) {
  switch (cell->tag) {
    case WHOLE: return 0.125 * (cell->as.whole & 7);
    case REAL: return cell->as.real;
    case FLOATS: return 0.6 * cell->as.floats[0] - 0.4 * cell->as.floats[1];
    default: return cell->as.reference[2];
  }
}

// The calling convention passes this as one integer.
typedef struct {
  int count;
  float single;
} Pair;

NOINLINE static Pair negate_pair(Pair pair) { return (Pair){pair.count + 1, -pair.single}; }

static double flip_sign(double x) {
  unsigned long long bits;
  memcpy(&bits, &x, sizeof x);
  bits ^= 1ull << 63;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static double *renew(double *old, double factor) {
  double *new = malloc(LENGTH * sizeof *new);
  for (int i = 0; i < LENGTH; i++) new[i] = factor * old[LENGTH - 1 - i];
  free(old);
  return new;
}

typedef struct Node {
  struct Node *next;
  double value;
} Node;

static Node *push(Node *list, double value) {
  Node *node = malloc(sizeof *node);
  *node = (Node){list, value};
  return node;
}

static Node *pop(Node *list) {
  Node *rest = list ? list->next : 0;
  free(list);
  return rest;
}

static void free_list(Node *list) {
  while (list) list = pop(list);
}

static double list_value(const Node *list) {
  double sum = 0, weight = 0.5;
  for (; list; list = list->next, weight *= 0.5) sum += weight * list->value;
  return sum;
}

// Small structs, which the calling convention spreads over registers in different ways, or passes in memory.
// Each has an integer `k`, a float `x` and maybe another, which is named last here.
#define SHAPES(EACH)                          \
  EACH(0, double x; int k;, x)                \
  EACH(1, char k; double x;, x)               \
  EACH(2, long k; double x; double y;, y)     \
  EACH(3, float x; int k;, x)                 \
  EACH(4, int k; float x;, x)                 \
  EACH(5, float x; float y; int k;, y)        \
  EACH(6, short k; float x; double y;, y)     \
  EACH(7, float x; _Bool k;, x)               \
  EACH(8, float y; int k; float x;, y)        \
  EACH(9, long double y; float x; char k;, y)

#define TURN(name, number, other)                          \
  Shape##number name(Shape##number shape, double with) {   \
    Shape##number turned = shape;                          \
    turned.other = shape.x;                                \
    turned.x = 0.5 * (shape.other * cos(with) + shape.x);  \
    turned.k = (shape.k + 1) & 7;                          \
    return turned;                                         \
  }
#define SHAPE(number, fields, other)                     \
  typedef struct {fields} Shape##number;                 \
  Shape##number far_turn##number(Shape##number, double); \
  NOINLINE static TURN(turn##number, number, other)
SHAPES(SHAPE)

NOINLINE static Address address_of(const double *pointer) { return (Address)pointer; }
static Address tag0(double *pointer, unsigned tag) { return (Address)pointer | (tag & 7); }
static Address tag1(double *pointer, unsigned tag) { return (Address)pointer + (tag & 7) + ((Address)tag << 56); }
static double *untag0(Address handle) { return (double *)(handle & ~(Address)7); }
static double *untag1(Address handle) { return (double *)(handle & 0xfffffffffffff8); }
NOINLINE static Address distance(const double *from, const double *to) { return (Address)to - (Address)from; }
static double *at_distance(const double *from, Address bytes) { return (double *)((Address)from + bytes); }

typedef struct {
  double head[LENGTH];
  // From `head` to `items`.
  int offset;
  double items[LENGTH];
} Slab;

static Slab *new_slab(size_t bytes, const double *head, const double *items) {
  Slab *slab = aligned_alloc(bytes, bytes);
  for (int i = 0; i < LENGTH; i++) slab->head[i] = 0.9 * head[i], slab->items[i] = 0.6 * items[i];
  slab->offset = distance(slab->head, slab->items);
  return slab;
}

typedef struct {
  unsigned state;
  double level;
} Noise;

#define NEXT_LEVEL(state) (((state = state * 1664525u + 1013904223u) >> 22) / 1024.0 - 0.3)
INACTIVE static void stir(Noise *noise) { noise->level = NEXT_LEVEL(noise->state); }

static void refill(double *buffer, int length) {
  for (int i = 0; i < length; i++) buffer[i] = 0.15 * (length - i) - 0.43;
}

INACTIVE static void inactive_refill(double *buffer, int length) { refill(buffer, length); }

// Defined in `library.h`.
void far_reset(void), far_stir(Noise *), far_keep(const double *);
double far_draw(int), far_read(int);
