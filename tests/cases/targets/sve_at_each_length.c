// run: clang-22 --target=aarch64-linux-gnu -march=armv8-a+sve -static $AD $INC $O -g $F -lm -o $T/a && for bits in 128 256 512; do qemu-aarch64 -cpu max,sve$bits=on $T/a || exit; done
#include <arm_sve.h>
#define FORWARD 1
#include "case.h"

enum { N = 11 };
static const int64_t order[N] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 10};

__attribute__((noinline)) static svfloat64_t length(svbool_t lanes, svfloat64_t a, svfloat64_t b) {
  return svsqrt_x(lanes, svmla_x(lanes, svmul_x(lanes, a, a), b, b));
}

static double f(const double *x) {
  double lengths[N], ordered = 0;
  svfloat64_t sums = svdup_f64(0);
  int64_t i = 0;
  for (svbool_t lanes = svwhilelt_b64(i, (int64_t)N); svptest_any(svptrue_b64(), lanes); lanes = svwhilelt_b64(i += svcntd(), (int64_t)N)) {
    svfloat64_t a = svld1(lanes, x + i), b = svld1_gather_index(lanes, x, svld1(lanes, order + i));
    svfloat64_t both = length(lanes, a, b);
    svst1(lanes, lengths + i, svsel(svcmpgt(lanes, a, 0.0), both, svneg_x(lanes, b)));
    sums = svadd_m(lanes, sums, svdivr_x(lanes, both, x[0]));
    ordered = svadda(lanes, ordered, svmax_z(lanes, svabs_x(lanes, a), svmul_x(lanes, b, 0.55)));
  }
  double total = svaddv(svptrue_b64(), sums) + ordered + svmaxv(svptrue_pat_b64(SV_VL2), svld1(svptrue_pat_b64(SV_VL2), x));
  for (int k = 0; k < N; k++) total += lengths[k] * lengths[k] * lengths[k];
  return total;
}
CASE(f, 0.7, 1.3, -0.4, 0.9, 1.7, 2.2, -1.1, 0.35, 0.6, -0.8, 1.9)
