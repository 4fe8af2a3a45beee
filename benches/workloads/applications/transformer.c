// The cross-entropy of a small causal transformer on a batch of token sequences, as a function of its weights.
// The weights are carved from one allocation and the activations from another, and one struct holds both. The matrix
// product keeps a block of rows in registers.
#include "../workload.h"

enum { LAYERS = 2, ROW_BLOCK = 8 };

typedef struct { int batch, length, width, heads, vocabulary; } Shape;
typedef struct { double *gain1, *qkv, *mix, *gain2, *expand, *contract; } LayerWeights;
typedef struct { double *normed1, *qkv, *scores, *attended, *middle, *normed2, *wide, *gated, *output; } LayerValues;
typedef struct {
  Shape shape;
  double *token_table, *position_table;
  LayerWeights weights[LAYERS];
  double *embedded, *logits;
  LayerValues values[LAYERS];
} Model;

typedef struct { double *base; size_t used; } Arena;

// With a null base this only counts.
static double *take(Arena *arena, size_t count) {
  arena->used += count;
  return arena->base ? arena->base + arena->used - count : NULL;
}

static size_t carve_weights(Model *m, double *memory) {
  Arena a = {memory, 0};
  size_t w = m->shape.width;
  m->token_table = take(&a, m->shape.vocabulary * w), m->position_table = take(&a, m->shape.length * w);
  for (LayerWeights *l = m->weights; l < m->weights + LAYERS; l++) {
    l->gain1 = take(&a, w), l->qkv = take(&a, 3 * w * w), l->mix = take(&a, w * w);
    l->gain2 = take(&a, w), l->expand = take(&a, 4 * w * w), l->contract = take(&a, 4 * w * w);
  }
  return a.used;
}

static size_t carve_values(Model *m, double *memory) {
  Arena a = {memory, 0};
  size_t rows = (size_t)m->shape.batch * m->shape.length, size = rows * m->shape.width;
  m->embedded = take(&a, size), m->logits = take(&a, rows * m->shape.vocabulary);
  for (LayerValues *l = m->values; l < m->values + LAYERS; l++) {
    l->normed1 = take(&a, size), l->qkv = take(&a, 3 * size);
    l->scores = take(&a, rows * m->shape.heads * m->shape.length);
    l->attended = take(&a, size), l->middle = take(&a, size), l->normed2 = take(&a, size);
    l->wide = take(&a, 4 * size), l->gated = take(&a, 4 * size), l->output = take(&a, size);
  }
  return a.used;
}

// out = in * transpose(weight), plus skip if there is one. The rows are a multiple of ROW_BLOCK.
static void linear(double *out, const double *in, const double *weight, const double *skip, int rows, int from,
                   int to) {
  for (int first = 0; first < rows; first += ROW_BLOCK)
    for (int o = 0; o < to; o++) {
      double sum[ROW_BLOCK];
      for (int r = 0; r < ROW_BLOCK; r++) sum[r] = skip ? skip[(first + r) * to + o] : 0;
      for (int i = 0; i < from; i++) {
        double w = weight[o * from + i];
        for (int r = 0; r < ROW_BLOCK; r++) sum[r] += w * in[(first + r) * from + i];
      }
      for (int r = 0; r < ROW_BLOCK; r++) out[(first + r) * to + o] = sum[r];
    }
}

static void layer_norm(double *out, const double *in, const double *gain, int rows, int width) {
  for (int r = 0; r < rows; r++, in += width, out += width) {
    double mean = 0, variance = 0;
    for (int i = 0; i < width; i++) mean += in[i];
    mean /= width;
    for (int i = 0; i < width; i++) variance += (in[i] - mean) * (in[i] - mean);
    double shrink = 1 / sqrt(variance / width + 1e-5);
    for (int i = 0; i < width; i++) out[i] = (in[i] - mean) * shrink * (1 + gain[i]);
  }
}

static void softmax(double *values, int count) {
  double top = values[0], sum = 0;
  for (int i = 1; i < count; i++)
    if (values[i] > top) top = values[i];
  for (int i = 0; i < count; i++) sum += values[i] = exp(values[i] - top);
  for (int i = 0; i < count; i++) values[i] /= sum;
}

static void attention(double *out, double *scores, const double *qkv, Shape s) {
  int span = s.width / s.heads, stride = 3 * s.width;
  double shrink = 1 / sqrt(span);
  for (int row = 0; row < s.batch * s.length; row++)
    for (int head = 0; head < s.heads; head++) {
      int earlier = row % s.length;
      const double *query = qkv + row * stride + head * span;
      const double *keys = query - earlier * stride + s.width, *values = keys + s.width;
      double *share = scores + (row * s.heads + head) * s.length, *result = out + row * s.width + head * span;
      for (int t = 0; t <= earlier; t++) {
        double dot = 0;
        for (int i = 0; i < span; i++) dot += query[i] * keys[t * stride + i];
        share[t] = dot * shrink;
      }
      softmax(share, earlier + 1);
      for (int i = 0; i < span; i++) result[i] = 0;
      for (int t = 0; t <= earlier; t++)
        for (int i = 0; i < span; i++) result[i] += share[t] * values[t * stride + i];
    }
}

static void gate(double *out, const double *in, int count) {
  for (int i = 0; i < count; i++) out[i] = in[i] / (1 + exp(-in[i]));
}

static void cross_entropy(Model *m, const int *tokens, double *loss) {
  int rows = m->shape.batch * m->shape.length, width = m->shape.width, vocabulary = m->shape.vocabulary;
  for (int r = 0; r < rows; r++)
    for (int i = 0; i < width; i++)
      m->embedded[r * width + i] =
          m->token_table[tokens[r] * width + i] + m->position_table[r % m->shape.length * width + i];
  const double *stream = m->embedded;
  for (int l = 0; l < LAYERS; l++) {
    const LayerWeights *w = &m->weights[l];
    const LayerValues *v = &m->values[l];
    layer_norm(v->normed1, stream, w->gain1, rows, width);
    linear(v->qkv, v->normed1, w->qkv, NULL, rows, width, 3 * width);
    attention(v->attended, v->scores, v->qkv, m->shape);
    linear(v->middle, v->attended, w->mix, stream, rows, width, width);
    layer_norm(v->normed2, v->middle, w->gain2, rows, width);
    linear(v->wide, v->normed2, w->expand, NULL, rows, width, 4 * width);
    gate(v->gated, v->wide, 4 * rows * width);
    linear(v->output, v->gated, w->contract, v->middle, rows, 4 * width, width);
    stream = v->output;
  }
  linear(m->logits, stream, m->token_table, NULL, rows, width, vocabulary);
  double total = 0;
  for (int r = 0; r < rows; r++) {
    softmax(m->logits + r * vocabulary, vocabulary);
    total -= log(m->logits[r * vocabulary + tokens[r + 1]]);
  }
  *loss = total / rows;
}

static Model model, shadow;
static int *text;

static void loss(const double *x, double *y) {
  carve_weights(&model, (double *)x);
  cross_entropy(&model, text, y);
}

static void gradient(const double *x, double *dx, double *y, double *dy) {
  carve_weights(&model, (double *)x), carve_weights(&shadow, dx);
  __enzyme_autodiff((void *)cross_entropy, enzyme_dup, &model, &shadow, enzyme_const, text, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  Shape s = {.batch = 14 * scale(argc, argv), .length = 32, .width = 64, .heads = 4, .vocabulary = 96};
  model.shape = shadow.shape = s;
  size_t n = carve_weights(&model, NULL), values = carve_values(&model, NULL);
  carve_values(&model, random_array(values, 0, 0)), carve_values(&shadow, random_array(values, 0, 0));
  text = malloc((s.batch * s.length + 1) * sizeof *text);
  for (int i = 0; i <= s.batch * s.length; i++) text[i] = (int)uniform(0, s.vocabulary);
  return run((Workload){"transformer", n, random_array(n, -0.15, 0.15), loss, gradient});
}
