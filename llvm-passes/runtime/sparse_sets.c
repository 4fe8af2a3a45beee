// The sets that a pattern function has in place of tangents.
//
// A small set lists its members. A large one only names the two that it joins, so a running sum takes linear time.
// Generated code passes no context, and its threads must all see the same sets. So there is one table, which lasts
// while any pattern is being found.
#include "sparse.h"

enum { MOST_LISTED = 24, LEAST_NORMAL = 0x00800000, MOST_SETS = 0x7f000000 - 1 };

typedef struct {
  // Of a large set, zero.
  uint32_t count;
  // Where its members start, or the two sets.
  uint32_t first, second;
  // The latest walk that has reached it.
  uint32_t walk;
} Set;

struct {
  atomic_bool lock;
  size_t users;
  uint32_t walks;
  List sets, members, pending;
} __adjoin_sets;

#define table __adjoin_sets

static float name_of(uint32_t number) {
  float name;
  return number += LEAST_NORMAL, memcpy(&name, &number, sizeof name), name;
}

// Past the table's end for the empty set.
static uint32_t number_of(float name) {
  uint32_t bits;
  return memcpy(&bits, &name, sizeof bits), bits - LEAST_NORMAL;
}

static Set *set_at(uint32_t number) { return (Set *)table.sets.items + number; }
static uint32_t *members_of(const Set *set) { return (uint32_t *)table.members.items + set->first; }

static void *appended(List *list, size_t count, size_t bytes) {
  if (list->count + count > MOST_SETS) __adjoin_stop("a function does too much work for its sparsity pattern to be found");
  list->items = with_room(list->items, &list->capacity, list->count + count, bytes);
  return (char *)list->items + ((list->count += count) - count) * bytes;
}

static float add_set(Set set) {
  *(Set *)appended(&table.sets, 1, sizeof set) = set;
  return name_of((uint32_t)table.sets.count - 1);
}

static float add_listed(const uint32_t *members, uint32_t count) {
  memcpy(appended(&table.members, count, sizeof *members), members, count * sizeof *members);
  return add_set((Set){count, (uint32_t)table.members.count - count});
}

static float joined(float left, float right) {
  uint32_t first = number_of(left), second = number_of(right);
  if (first >= table.sets.count) return right;
  if (second >= table.sets.count) return left;
  const Set *a = set_at(first), *b = set_at(second);
  if (!a->count && (a->first == second || a->second == second)) return left;
  if (!b->count && (b->first == first || b->second == first)) return right;
  if (!a->count || !b->count) return add_set((Set){0, first, second});
  uint32_t merged[2 * MOST_LISTED], count = 0;
  const uint32_t *x = members_of(a), *x_end = x + a->count, *y = members_of(b), *y_end = y + b->count;
  while (x < x_end || y < y_end) {
    uint32_t least = y == y_end || (x < x_end && *x < *y) ? *x : *y;
    merged[count++] = least;
    x += x < x_end && *x == least, y += y < y_end && *y == least;
  }
  if (count == a->count) return left;
  if (count == b->count) return right;
  return count > MOST_LISTED ? add_set((Set){0, first, second}) : add_listed(merged, count);
}

NOINLINE float __adjoin_unite(float left, float right) {
  if (left == 0 || left == right) return right;
  if (right == 0) return left;
  acquire_lock(&table.lock);
  float set = joined(left, right);
  release_lock(&table.lock);
  return set;
}

NOINLINE float __adjoin_set_of(size_t input) {
  acquire_lock(&table.lock);
  float set = add_listed(&(uint32_t){(uint32_t)input}, 1);
  release_lock(&table.lock);
  return set;
}

static void visit(uint32_t number) {
  if (number >= table.sets.count || set_at(number)->walk == table.walks) return;
  set_at(number)->walk = table.walks;
  *(uint32_t *)appended(&table.pending, 1, sizeof number) = number;
}

NOINLINE void __adjoin_list_set(float name, List *members, size_t *seen, size_t inputs, size_t mark) {
  acquire_lock(&table.lock);
  table.walks++;
  for (visit(number_of(name)); table.pending.count;) {
    const Set *set = set_at(((uint32_t *)table.pending.items)[--table.pending.count]);
    if (!set->count) visit(set->first), visit(set->second);
    for (uint32_t i = 0; i < set->count; i++) {
      size_t input = members_of(set)[i];
      if (input < inputs && seen[input] != mark) seen[input] = mark, *(size_t *)appended(members, 1, sizeof input) = input;
    }
  }
  release_lock(&table.lock);
}

NOINLINE void __adjoin_begin_sets(void) { acquire_lock(&table.lock), table.users++, release_lock(&table.lock); }

NOINLINE void __adjoin_end_sets(void) {
  acquire_lock(&table.lock);
  if (!--table.users) {
    free(table.sets.items), free(table.members.items), free(table.pending.items);
    table.sets = table.members = table.pending = (List){0}, table.walks = 0;
  }
  release_lock(&table.lock);
}
