// Greedy colouring of a pattern's columns, and of its densest rows.
#include "sparse.h"

// Colours each vertex that is not UNCOLOURED, so that no two of a net are alike. A net counts unless `skipped` has a
// colour for it. Says how many colours there are.
static size_t colour_greedily(Pattern nets_of, Pattern vertices_of, const size_t *skipped, size_t *colour) {
  size_t count = 0, *taken_by = ZEROS(size_t, nets_of.rows + 1);
  for (size_t vertex = 0; vertex < nets_of.rows; vertex++) {
    if (colour[vertex] == UNCOLOURED) continue;
    EACH_ENTRY(k, nets_of, vertex) {
      size_t net = nets_of.member[k];
      if (skipped && skipped[net] != UNCOLOURED) continue;
      for (const size_t *other = vertices_of.member + vertices_of.start[net]; *other < vertex; other++)
        if (colour[*other] != UNCOLOURED) taken_by[colour[*other]] = vertex + 1;
    }
    for (colour[vertex] = 0; taken_by[colour[vertex]] == vertex + 1;) colour[vertex]++;
    if (colour[vertex] == count) count++;
  }
  free(taken_by);
  return count;
}

// The longest row that forward mode should take. Forward mode needs at least as many colours as that row has entries,
// and reverse mode as many as the longer rows have in one column. A reverse sweep costs about two tangents.
static size_t longest_forward(Pattern pattern, size_t columns) {
  size_t m = pattern.rows, *sharing = ZEROS(size_t, columns), most_sharing = 0, best = columns, least_cost = SIZE_MAX;
  Pattern lengths = {m, ZEROS(size_t, m + 1), ZEROS(size_t, m)};
  for (size_t row = 0; row < m; row++) lengths.start[row + 1] = row + 1, lengths.member[row] = length_of(pattern, row);
  Pattern by_length = __adjoin_transposed(lengths, columns + 1, NULL);
  for (size_t length = columns + 1; length--;) {
    if (length && !length_of(by_length, length)) continue;
    size_t cost = length + (most_sharing ? 2 * most_sharing + WIDE : 0);
    if (cost < least_cost) least_cost = cost, best = length;
    EACH_ENTRY(r, by_length, length)
      EACH_ENTRY(k, pattern, by_length.member[r])
        if (++sharing[pattern.member[k]] > most_sharing) most_sharing++;
  }
  free(sharing), drop_pattern(lengths), drop_pattern(by_length);
  return best;
}

NOINLINE Colouring __adjoin_colour(Pattern pattern, size_t columns, bool has_reverse) {
  Colouring colouring = {ZEROS(size_t, columns), ZEROS(size_t, pattern.rows)};
  size_t longest = has_reverse ? longest_forward(pattern, columns) : columns;
  memset(colouring.of_column, 0xff, columns * sizeof(size_t));
  for (size_t row = 0; row < pattern.rows; row++) {
    if (length_of(pattern, row) > longest) continue;
    colouring.of_row[row] = UNCOLOURED;
    EACH_ENTRY(k, pattern, row) colouring.of_column[pattern.member[k]] = 0;
  }
  Pattern transpose = __adjoin_transposed(pattern, columns, NULL);
  colouring.forward = colour_greedily(transpose, pattern, colouring.of_row, colouring.of_column);
  colouring.reverse = colour_greedily(pattern, transpose, NULL, colouring.of_row);
  drop_pattern(transpose);
  return colouring;
}
