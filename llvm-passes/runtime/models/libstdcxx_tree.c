// The out-of-line half of libstdc++'s red-black tree, under std::map and std::set.
//
// A tree hangs from a header node, which is also its end(). The header is red, its parent is the root, and
// its children are the first and the last node. The root's parent is the header.
#include "model.h"

typedef struct Node {
  enum { RED, BLACK } colour;
  struct Node *parent, *left, *right;
} Node;

typedef enum { LEFT, RIGHT } Side;

SPECIALISED Side opposite(Side side) { return side == LEFT ? RIGHT : LEFT; }
SPECIALISED Node **child(Node *node, Side side) { return side == LEFT ? &node->left : &node->right; }
SPECIALISED bool is_red(const Node *node) { return node && node->colour == RED; }

// The root is its parent's parent too, but it is black.
SPECIALISED bool is_header(const Node *node) { return node->colour == RED && node->parent->parent == node; }

SPECIALISED Node *outermost(Node *node, Side side) {
  while (*child(node, side)) node = *child(node, side);
  return node;
}

SPECIALISED Node *neighbour(Node *node, Side side) {
  if (*child(node, side)) return outermost(*child(node, side), opposite(side));
  while (!is_header(node->parent) && node == *child(node->parent, side)) node = node->parent;
  return node->parent;
}

SPECIALISED Node *predecessor(Node *node) { return is_header(node) ? node->right : neighbour(node, LEFT); }

Node *MODEL(_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base)(Node *node) { return neighbour(node, RIGHT); }
Node *MODEL(_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base)(Node *node) { return neighbour(node, RIGHT); }
Node *MODEL(_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base)(Node *node) { return predecessor(node); }
Node *MODEL(_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base)(Node *node) { return predecessor(node); }

// Hangs `replacement`, which may be null, where `node` hangs.
SPECIALISED void transplant(Node *node, Node *replacement, Node *header) {
  Node *parent = node->parent;
  if (parent == header) header->parent = replacement;
  else if (parent->left == node) parent->left = replacement;
  else parent->right = replacement;
  if (replacement) replacement->parent = parent;
}

// Moves `node` down on `side`.
SPECIALISED void rotate(Node *node, Side side, Node *header) {
  Node *riser = *child(node, opposite(side)), *inner = *child(riser, side);
  *child(node, opposite(side)) = inner;
  if (inner) inner->parent = node;
  transplant(node, riser, header);
  *child(riser, side) = node;
  node->parent = riser;
}

// Mends a red node whose red parent hangs on `side`. Returns the node to look at next.
SPECIALISED Node *mend_double_red(Node *node, Side side, Node *header) {
  Node *parent = node->parent, *grandparent = parent->parent, *uncle = *child(grandparent, opposite(side));
  grandparent->colour = RED;
  if (is_red(uncle)) {
    parent->colour = uncle->colour = BLACK;
    return grandparent;
  }
  if (node == *child(parent, opposite(side))) {
    rotate(parent, side, header);
    parent = node;
  }
  parent->colour = BLACK;
  rotate(grandparent, opposite(side), header);
  return header->parent;
}

void MODEL(_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_)(bool on_left, Node *node, Node *parent,
                                                                              Node *header) {
  node->colour = RED;
  node->parent = parent;
  node->left = node->right = NULL;
  if (parent == header) {
    header->parent = header->left = header->right = node;
  } else if (on_left) {
    parent->left = node;
    if (header->left == parent) header->left = node;
  } else {
    parent->right = node;
    if (header->right == parent) header->right = node;
  }
  while (node != header->parent && node->parent->colour == RED) {
    if (node->parent == node->parent->parent->left) node = mend_double_red(node, LEFT, header);
    else node = mend_double_red(node, RIGHT, header);
  }
  header->parent->colour = BLACK;
}

// Mends the subtree on `side` of `parent`, which is one black node short. Returns the root of the subtree
// that is short now, or the tree's root if none is.
SPECIALISED Node *mend_missing_black(Node *parent, Side side, Node *header) {
  Side far = opposite(side);
  Node *sibling = *child(parent, far);
  if (sibling->colour == RED) {
    sibling->colour = BLACK;
    parent->colour = RED;
    rotate(parent, side, header);
    sibling = *child(parent, far);
  }
  if (!is_red(sibling->left) && !is_red(sibling->right)) {
    sibling->colour = RED;
    return parent;
  }
  if (!is_red(*child(sibling, far))) {
    rotate(sibling, far, header);
    sibling = *child(parent, far);
  }
  sibling->colour = parent->colour;
  parent->colour = (*child(sibling, far))->colour = BLACK;
  rotate(parent, side, header);
  return header->parent;
}

Node *MODEL(_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_)(Node *node, Node *header) {
  if (header->left == node) header->left = node->right ? outermost(node->right, LEFT) : node->parent;
  if (header->right == node) header->right = node->left ? outermost(node->left, RIGHT) : node->parent;

  // A node with two children gives its place to its successor. Iterators point at nodes, so links move
  // and values do not.
  Node *leaver = node->left && node->right ? outermost(node->right, LEFT) : node;
  Node *filler = leaver->left ? leaver->left : leaver->right, *parent = leaver->parent;
  bool lost_black = leaver->colour == BLACK;
  transplant(leaver, filler, header);
  if (leaver != node) {
    if (parent == node) parent = leaver;
    leaver->colour = node->colour;
    leaver->left = node->left;
    leaver->right = node->right;
    leaver->left->parent = leaver;
    if (leaver->right) leaver->right->parent = leaver;
    transplant(node, leaver, header);
  }
  if (!lost_black) return node;

  while (parent != header && !is_red(filler)) {
    if (filler == parent->left) filler = mend_missing_black(parent, LEFT, header);
    else filler = mend_missing_black(parent, RIGHT, header);
    parent = filler->parent;
  }
  if (filler) filler->colour = BLACK;
  return node;
}
