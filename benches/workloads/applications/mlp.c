// The cross-entropy of a three-layer perceptron on a batch, with weight decay, as a function of its weights.
// Each layer is a plain triple loop over the rows of the batch, and a callee scores one sample in a scratch array.
#include "../workload.h"

enum { LAYERS = 3, MOST_CLASSES = 32 };

typedef struct {
  int inputs, outputs;
  const double *weight, *bias;
} Layer;

typedef struct {
  int rows, widths[LAYERS + 1];
  double *features;
  int *labels;
} Batch;

static size_t parameter_count(const int *widths) {
  size_t count = 0;
  for (int l = 0; l < LAYERS; l++) count += (size_t)(widths[l] + 1) * widths[l + 1];
  return count;
}

static void unpack(Layer *layers, const int *widths, const double *x) {
  for (int l = 0; l < LAYERS; l++) {
    int inputs = widths[l], outputs = widths[l + 1];
    layers[l] = (Layer){inputs, outputs, x, x + inputs * outputs};
    x += (inputs + 1) * outputs;
  }
}

// The caller frees the result.
static double *apply(const Layer *layer, const double *in, int rows) {
  double *out = malloc(sizeof(double) * rows * layer->outputs);
  for (int r = 0; r < rows; r++) {
    double *row = out + r * layer->outputs;
    for (int o = 0; o < layer->outputs; o++) row[o] = layer->bias[o];
    for (int i = 0; i < layer->inputs; i++)
      for (int o = 0; o < layer->outputs; o++)
        row[o] += in[r * layer->inputs + i] * layer->weight[i * layer->outputs + o];
  }
  return out;
}

// A smooth rectifier, in place.
static void rectify(double *values, int count) {
  for (int i = 0; i < count; i++) values[i] = 0.5 * (values[i] + sqrt(values[i] * values[i] + 0.1));
}

// The cross-entropy of one sample against a slightly smoothed label.
static double surprise(const double *logits, int classes, int label) {
  double odds[MOST_CLASSES], top = logits[0], sum = 0, result = 0;
  for (int c = 1; c < classes; c++) top = fmax(top, logits[c]);
  for (int c = 0; c < classes; c++) sum += odds[c] = exp(logits[c] - top);
  for (int c = 0; c < classes; c++) result -= (0.1 / classes + (c == label ? 0.9 : 0)) * log(odds[c] / sum);
  return result;
}

static double weight_decay(const Layer *layers) {
  double sum = 0;
  for (const Layer *layer = layers; layer < layers + LAYERS; layer++)
    for (int i = 0; i < layer->inputs * layer->outputs; i++) sum += layer->weight[i] * layer->weight[i];
  return 1e-4 * sum;
}

static void training_loss(const Batch *batch, const double *x, double *loss) {
  Layer layers[LAYERS];
  unpack(layers, batch->widths, x);
  int rows = batch->rows, classes = layers[2].outputs;
  double *first = apply(&layers[0], batch->features, rows);
  rectify(first, rows * layers[0].outputs);
  double *second = apply(&layers[1], first, rows);
  rectify(second, rows * layers[1].outputs);
  double *logits = apply(&layers[2], second, rows), total = 0;
  for (int r = 0; r < rows; r++) total += surprise(logits + r * classes, classes, batch->labels[r]);
  *loss = total / rows + weight_decay(layers);
  free(first), free(second), free(logits);
}

static Batch batch;

static void loss(const double *x, double *y) { training_loss(&batch, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)training_loss, enzyme_const, &batch, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  batch = (Batch){.rows = 2000 * scale(argc, argv), .widths = {144, 128, 64, 10}};
  batch.features = random_array((size_t)batch.rows * batch.widths[0], -1, 1);
  batch.labels = malloc(batch.rows * sizeof(int));
  for (int r = 0; r < batch.rows; r++) batch.labels[r] = (int)uniform(0, batch.widths[LAYERS]);
  size_t n = parameter_count(batch.widths);
  return run((Workload){"mlp", n, random_array(n, -0.15, 0.15), loss, gradient});
}
