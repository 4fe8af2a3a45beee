// Each node holds the XOR of its two neighbours' addresses.
#include <stdint.h>
#include "case.h"

typedef struct { uintptr_t link; double value; } Node;
int count = 4;

static double f(const double *x) {
  Node *head = NULL;
  for (int i = 0; i < count; i++) {
    Node *node = malloc(sizeof *node);
    *node = (Node){(uintptr_t)head, x[0] * i + x[1]};
    if (head) head->link ^= (uintptr_t)node;
    head = node;
  }
  double product = 1;
  for (uintptr_t before = 0; head;) {
    product *= head->value;
    Node *next = (Node *)(head->link ^ before);
    before = (uintptr_t)head;
    free(head);
    head = next;
  }
  return product;
}
CASE(f, 0.7, 1.3)
