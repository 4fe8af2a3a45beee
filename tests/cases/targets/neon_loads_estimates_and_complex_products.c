// run: clang-22 --target=aarch64-linux-gnu -march=armv8.3-a -static $AD $INC $O -g $F -lm -o $T/a && qemu-aarch64 $T/a
#include <arm_neon.h>
#define FORWARD 1
#include "case.h"

static double f(const double *x) {
  float64x2x2_t apart = vld2q_f64(x), adjacent = vld1q_f64_x2(x + 2), repeated = vld2q_dup_f64(x + 4);
  apart = vld2q_lane_f64(x + 1, apart, 1);
  float64x2_t root = vrsqrteq_f64(adjacent.val[1]), inverse = vrecpeq_f64(apart.val[1]);
  for (int i = 0; i < 4; i++) {
    root = vmulq_f64(root, vrsqrtsq_f64(vmulq_f64(root, adjacent.val[1]), root));
    inverse = vmulq_f64(inverse, vrecpsq_f64(apart.val[1], inverse));
  }
  float64x2_t product = vcmlaq_rot90_f64(vcmlaq_f64(root, apart.val[0], inverse), apart.val[0], inverse);
  float64x2_t turned = vcaddq_rot270_f64(product, vcmlaq_rot180_f64(root, product, repeated.val[0]));
  float64x2_t chosen = vbslq_f64(vcagtq_f64(product, turned), vabdq_f64(product, repeated.val[1]), vpmaxq_f64(product, turned));
  double stored[6];
  vst3q_f64(stored, ((float64x2x3_t){{turned, chosen, vminnmq_f64(root, inverse)}}));
  double total = vminvq_f64(turned) + x[vgetq_lane_s64(vcvtq_s64_f64(adjacent.val[1]), 0)];
  for (int i = 0; i < 6; i++) total += (i + 1) * stored[i];
  return total;
}
CASE(f, 0.7, 1.3, -0.4, 0.9, 1.7, 2.2)
