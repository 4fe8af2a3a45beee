// Types and routines that random programs use. No routine returns more than the largest number it is given.

static const double table[LENGTH] = {0.3, -0.8, 1.1, 0.5, -0.2, 0.9, -1.0, 0.7};

typedef struct {
  unsigned count;
  float single;
  double real;
  const double *view;
  double pair[2];
} Record;

typedef double Helper(double *a, double *b, const double *c, double s, int n, Record *shared, int depth);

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
