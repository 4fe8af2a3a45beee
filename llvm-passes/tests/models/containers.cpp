// Applies the same random edits to two trees and two pairs of lists, one through libstdc++ and one through the
// models, and expects the same links and colours after each. Then either may continue the other's work.
#include <list>
#include <map>
#include <random>
#include <vector>

#include "expect.h"

using TreeNode = std::_Rb_tree_node_base;
using ListNode = std::__detail::_List_node_base;

extern "C" {
TreeNode *MODEL(_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base)(TreeNode *);
TreeNode *MODEL(_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base)(TreeNode *);
TreeNode *MODEL(_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base)(TreeNode *);
TreeNode *MODEL(_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base)(TreeNode *);
void MODEL(_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_)(bool, TreeNode *, TreeNode *, TreeNode *);
TreeNode *MODEL(_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_)(TreeNode *, TreeNode *);
void MODEL(_ZNSt8__detail15_List_node_base7_M_hookEPS0_)(ListNode *, ListNode *);
void MODEL(_ZNSt8__detail15_List_node_base9_M_unhookEv)(ListNode *);
void MODEL(_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_)(ListNode *, ListNode *, ListNode *);
void MODEL(_ZNSt8__detail15_List_node_base10_M_reverseEv)(ListNode *);
void MODEL(_ZNSt8__detail15_List_node_base4swapERS0_S1_)(ListNode *, ListNode *);
}

static std::mt19937 generator;

// Node 0 is the header, and a node's index is its key.
static void compare_trees(int keys) {
  std::vector<TreeNode> real(keys + 1), model(keys + 1);
  std::vector<bool> present(keys + 1);
  for (TreeNode *header : {&real[0], &model[0]}) *header = {std::_S_red, nullptr, header, header};
  auto twin = [&](const TreeNode *node) { return node ? &model[node - &real[0]] : nullptr; };
  present[0] = true;

  for (int step = 0; step < 5000; step++) {
    int key = 1 + generator() % keys;
    if (present[key]) {
      std::_Rb_tree_rebalance_for_erase(&real[key], real[0]);
      TreeNode *erased = MODEL(_ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_)(&model[key], &model[0]);
      EXPECT(erased == &model[key], "step %d", step);
    } else {
      TreeNode *parent = &real[0];
      bool left = true;
      for (TreeNode *at = real[0]._M_parent; at; at = left ? at->_M_left : at->_M_right)
        parent = at, left = &real[key] < at;
      std::_Rb_tree_insert_and_rebalance(left, &real[key], parent, real[0]);
      MODEL(_ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_)(left, &model[key], twin(parent),
                                                                               &model[0]);
    }
    present[key] = !present[key];

    for (int i = 0; i <= keys; i++) {
      if (!present[i]) continue;
      TreeNode *a = &real[i], *b = &model[i];
      EXPECT(a->_M_color == b->_M_color && twin(a->_M_parent) == b->_M_parent, "step %d, node %d", step, i);
      EXPECT(twin(a->_M_left) == b->_M_left && twin(a->_M_right) == b->_M_right, "step %d, node %d", step, i);
      if (i != 0) {
        TreeNode *next = twin(std::_Rb_tree_increment(a));
        EXPECT(MODEL(_ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base)(b) == next, "node %d", i);
        EXPECT(MODEL(_ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base)(b) == next, "node %d", i);
      }
      if (a != real[0]._M_left) {
        TreeNode *previous = twin(std::_Rb_tree_decrement(a));
        EXPECT(MODEL(_ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base)(b) == previous, "node %d", i);
        EXPECT(MODEL(_ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base)(b) == previous, "node %d", i);
      }
    }
  }
}

// Nodes 0 and 1 are the headers.
static void compare_lists(int nodes) {
  std::vector<ListNode> real(nodes), model(nodes);
  std::vector<bool> present(nodes);
  for (ListNode *header : {&real[0], &real[1], &model[0], &model[1]}) *header = {header, header};
  present[0] = present[1] = true;
  auto twin = [&](const ListNode *node) { return &model[node - &real[0]]; };
  auto somewhere = [](ListNode *from, ListNode *header) {
    for (int steps = generator() % 4; steps > 0 && from != header; steps--) from = from->_M_next;
    return from;
  };

  for (int step = 0; step < 5000; step++) {
    int list = generator() % 2, node = 2 + generator() % (nodes - 2), edit = generator() % 5;
    ListNode *header = &real[list], *other = &real[1 - list], *position = somewhere(header->_M_next, header);
    if (edit == 0) {
      header->_M_reverse();
      MODEL(_ZNSt8__detail15_List_node_base10_M_reverseEv)(twin(header));
    } else if (edit == 1) {
      ListNode::swap(*header, *other);
      MODEL(_ZNSt8__detail15_List_node_base4swapERS0_S1_)(twin(header), twin(other));
    } else if (edit == 2) {
      ListNode *first = somewhere(other->_M_next, other), *end = somewhere(first, other);
      if (first == end) continue;
      position->_M_transfer(first, end);
      MODEL(_ZNSt8__detail15_List_node_base11_M_transferEPS0_S1_)(twin(position), twin(first), twin(end));
    } else if (present[node]) {
      real[node]._M_unhook();
      MODEL(_ZNSt8__detail15_List_node_base9_M_unhookEv)(&model[node]);
      present[node] = false;
    } else {
      real[node]._M_hook(position);
      MODEL(_ZNSt8__detail15_List_node_base7_M_hookEPS0_)(&model[node], twin(position));
      present[node] = true;
    }
    for (int i = 0; i < nodes; i++)
      EXPECT(!present[i] || (twin(real[i]._M_next) == model[i]._M_next && twin(real[i]._M_prev) == model[i]._M_prev),
             "step %d, edit %d, node %d", step, edit, i);
  }
}

int main() {
  for (int size : {3, 8, 200}) compare_trees(size), compare_lists(size);
}
