// The checker's picture of memory: a label for each byte, and the blocks that the function has allocated.
#include <stdlib.h>

#include "checker.h"

static LabelPage **bucket_of(const Labels *labels, uintptr_t number) {
  return &labels->buckets[(number * 0x9e3779b97f4a7c15 >> 32) % labels->bucket_count];
}

static void link_page(Labels *labels, LabelPage *page) {
  LabelPage **bucket = bucket_of(labels, page->number);
  page->next = *bucket, *bucket = page;
}

static void add_buckets(Labels *labels) {
  LabelPage **old = labels->buckets;
  size_t old_count = labels->bucket_count;
  labels->bucket_count = 4 * old_count + 64;
  labels->buckets = __adjoin_zeros(labels->bucket_count * sizeof *old);
  for (size_t i = 0; i < old_count; i++)
    for (LabelPage *page = old[i], *next; page; page = next) next = page->next, link_page(labels, page);
  free(old);
}

NOINLINE Label *__adjoin_checker_label(Labels *labels, uintptr_t address, bool makes) {
  uintptr_t number = address / LABELS_IN_PAGE;
  LabelPage *page = labels->buckets ? *bucket_of(labels, number) : NULL;
  while (page && page->number != number) page = page->next;
  if (!page && makes) {
    if (labels->page_count++ == labels->bucket_count) add_buckets(labels);
    page = __adjoin_zeros(sizeof *page);
    page->number = number;
    link_page(labels, page);
  }
  return page ? &page->labels[address % LABELS_IN_PAGE] : NULL;
}

NOINLINE void __adjoin_checker_refresh(Labels *labels, uintptr_t address, size_t bytes) {
  for (uintptr_t at = address; at < address + bytes; at++) {
    Label *label = __adjoin_checker_label(labels, at, false);
    if (!label || label->kind == UNTOUCHED || label->seen == *(const uint8_t *)at) continue;
    // The new number may share its last byte with the old one, so the whole word goes.
    for (Label *word = label - at % 8, *end = word + 8; word < end; word++)
      if (word->kind != UNTOUCHED) *word = (Label){.kind = CONSTANT, .seen = word->seen};
    label->seen = *(const uint8_t *)at;
  }
}

NOINLINE void __adjoin_checker_forget(Labels *labels, uintptr_t address, size_t bytes) {
  for (size_t count; bytes; address += count, bytes -= count) {
    count = LABELS_IN_PAGE - address % LABELS_IN_PAGE;
    if (count > bytes) count = bytes;
    Label *first = __adjoin_checker_label(labels, address, false);
    if (first) __builtin_memset(first, 0, count * sizeof *first);
  }
}

// Blocks that overlap are equal.
static int compare_blocks(const void *first, const void *second) {
  const Block *left = first, *right = second;
  return left->end <= right->start ? -1 : right->end <= left->start;
}

static Block *overlapping(Labels *labels, int tree, Block block) {
  Block **found = tfind(&block, &labels->trees[tree], compare_blocks);
  return found ? *found : NULL;
}

NOINLINE Block *__adjoin_checker_block(Labels *labels, int tree, uintptr_t address) {
  return overlapping(labels, tree, (Block){address, address + 1});
}

NOINLINE void __adjoin_checker_drop_block(Labels *labels, int tree, Block *block) {
  tdelete(block, &labels->trees[tree], compare_blocks);
  free(block);
}

NOINLINE void __adjoin_checker_add_block(Labels *labels, int tree, Block block) {
  if (!block.start || block.end <= block.start) return;
  for (Block *old; (old = overlapping(labels, tree, block));) __adjoin_checker_drop_block(labels, tree, old);
  __adjoin_checker_forget(labels, block.start, block.end - block.start);
  Block *kept = __adjoin_zeros(sizeof *kept);
  *kept = block;
  if (!tsearch(kept, &labels->trees[tree], compare_blocks)) __adjoin_stop("out of memory for the checker");
}

NOINLINE void __adjoin_checker_drop_labels(Labels *labels) {
  for (int tree = 0; tree < TREES; tree++)
    for (Block *block; (block = overlapping(labels, tree, (Block){0, UINTPTR_MAX}));)
      __adjoin_checker_drop_block(labels, tree, block);
  for (size_t i = 0; i < labels->bucket_count; i++)
    for (LabelPage *page = labels->buckets[i], *next; page; page = next) next = page->next, free(page);
  free(labels->buckets);
}
