// The out-of-line half of libstdc++'s std::list: a ring of nodes that includes the list's own header.
#include "model.h"

typedef struct Node {
  struct Node *next, *previous;
} Node;

SPECIALISED void join(Node *first, Node *second) {
  first->next = second;
  second->previous = first;
}

void MODEL(_ZNSt8__detail15_List_node_base7_M_hookEPS0_)(Node *node, Node *position) {
  join(position->previous, node);
  join(node, position);
}

void MODEL(_ZNSt8__detail15_List_node_base9_M_unhookEv)(Node *node) { join(node->previous, node->next); }

// Moves [first, end) in front of `position`.
void MODEL(_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_)(Node *position, Node *first, Node *end) {
  if (position == end || first == end) return;
  Node *last = end->previous;
  join(first->previous, end);
  join(position->previous, first);
  join(last, position);
}

void MODEL(_ZNSt8__detail15_List_node_base10_M_reverseEv)(Node *header) {
  Node *node = header;
  do {
    Node *next = node->next;
    node->next = node->previous;
    node->previous = next;
    node = next;
  } while (node != header);
}

// Gives `header` the nodes from `first` to `last`, which belonged to `old_header`.
SPECIALISED void adopt(Node *header, Node *first, Node *last, Node *old_header) {
  if (first == old_header) first = last = header;
  join(header, first);
  join(last, header);
}

void MODEL(_ZNSt8__detail15_List_node_base4swapERS0_S1_)(Node *one, Node *other) {
  Node *first = one->next, *last = one->previous;
  adopt(one, other->next, other->previous, other);
  adopt(other, first, last, one);
}
