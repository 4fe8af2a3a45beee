// Nodes from one malloc are linked by their distances.
#include <stdint.h>
#include "case.h"

typedef struct { intptr_t next; double value; } Node;
int count = 4;

static double f(const double *x) {
  Node *head = NULL;
  for (int i = 0; i < count; i++) {
    Node *node = malloc(sizeof *node);
    node->next = head ? (intptr_t)head - (intptr_t)&node->next : 0;
    node->value = x[0] * i + x[1];
    head = node;
  }
  double product = 1;
  for (Node *node = head, *next; node; node = next) {
    product *= node->value;
    next = node->next ? (Node *)((char *)&node->next + node->next) : NULL;
    free(node);
  }
  return product;
}
CASE(f, 0.7, 1.3)
