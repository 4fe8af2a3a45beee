// Serialises packed records with bit-fields into a byte stream, byte by byte, and reads them back.
#include "case.h"

typedef struct __attribute__((packed)) { char tag; double value; unsigned short weight : 5, spare : 11; const double *scale; } Record;
static volatile int count = 5;

__attribute__((noinline)) static void put(unsigned char **to, const void *from, size_t size) {
  for (const unsigned char *byte = from; size--;) *(*to)++ = *byte++;
}

static double f(const double *x) {
  unsigned char stream[256], *end = stream;
  for (int i = 0; i < count; i++) {
    Record record = {(char)i, x[i % 3] * x[0], i + 1, 0, &x[(i + 1) % 3]};
    *end++ = 0xff;
    put(&end, &record, sizeof record);
  }
  double sum = 0;
  for (unsigned char *at = stream; at < end; at += 1 + sizeof(Record)) {
    Record record;
    memcpy(&record, at + 1, sizeof record);
    sum += record.weight * sin(record.value) * *record.scale;
  }
  return sum;
}
CASE(f, 0.5, 1.2, 0.7)
