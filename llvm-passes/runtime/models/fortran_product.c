// flang's runtime: DOT_PRODUCT and MATMUL.
#include "fortran_descriptor.h"

typedef int32_t Integer4;
typedef int64_t Integer8;
typedef float Real4;
typedef double Real8;
typedef float _Complex Complex4;
typedef double _Complex Complex8;

SPECIALISED Index common_length(const Descriptor *x, const Descriptor *y) {
  if (x->dimension[0].extent != y->dimension[0].extent) stop("the arguments of DOT_PRODUCT differ in size");
  return x->dimension[0].extent;
}

// One entry point serves every pair of types with the same result type.
#define DOT_PRODUCT(Type, conjugate)                               \
  Type sum = 0;                                                    \
  for (Index i = 0, length = common_length(x, y); i < length; i++) { \
    Type left = NUMBER_AT(Type, x, i), right = NUMBER_AT(Type, y, i); \
    sum += conjugate(left) * right;                                \
  }

float FORTRAN(DotProductReal4)(const Descriptor *x, const Descriptor *y, POSITION) {
  DOT_PRODUCT(Real4, )
  return sum;
}

double FORTRAN(DotProductReal8)(const Descriptor *x, const Descriptor *y, POSITION) {
  DOT_PRODUCT(Real8, )
  return sum;
}

#define CONJUGATE(z) __builtin_complex(__real__ z, -__imag__ z)

void FORTRAN(CppDotProductComplex4)(Complex4 *result, const Descriptor *x, const Descriptor *y, POSITION) {
  DOT_PRODUCT(Complex4, CONJUGATE)
  *result = sum;
}

void FORTRAN(CppDotProductComplex8)(Complex8 *result, const Descriptor *x, const Descriptor *y, POSITION) {
  DOT_PRODUCT(Complex8, CONJUGATE)
  *result = sum;
}

// An operand of MATMUL: `inner` is the dimension that is summed over. A vector has one outer element.
typedef struct {
  const char *base;
  Index inner_extent, inner_stride, outer_extent, outer_stride;
} Operand;

SPECIALISED Operand operand(const Descriptor *array, int inner) {
  const Dimension *first = &array->dimension[0];
  if (array->rank == 1) return (Operand){array->base, first->extent, first->byte_stride, 1, 0};
  const Dimension *summed = &array->dimension[inner], *kept = &array->dimension[1 - inner];
  return (Operand){array->base, summed->extent, summed->byte_stride, kept->extent, kept->byte_stride};
}

SPECIALISED void allocate_product(Descriptor *result, Operand left, Operand right) {
  if (left.inner_extent != right.inner_extent) stop("the arguments of MATMUL do not conform");
  if (result->rank == 1) {
    set_bounds(result, 0, 1, left.outer_extent * right.outer_extent);
  } else {
    set_bounds(result, 0, 1, left.outer_extent);
    set_bounds(result, 1, 1, right.outer_extent);
  }
  allocate_elements(result);
}

#define OPERAND_AT(Type, side, outer, inner) \
  (*(const Type *)(side.base + outer * side.outer_stride + inner * side.inner_stride))

#define MATRIX_PRODUCT(Name, left_inner, Left, Right, Result)                                                \
  void FORTRAN(Name##Left##Right)(Descriptor * result, const Descriptor *x, const Descriptor *y, POSITION) { \
    Operand left = operand(x, left_inner), right = operand(y, 0);                                            \
    allocate_product(result, left, right);                                                                   \
    for (Index j = 0; j < right.outer_extent; j++)                                                           \
      for (Index i = 0; i < left.outer_extent; i++) {                                                        \
        Result sum = 0;                                                                                      \
        for (Index k = 0; k < left.inner_extent; k++)                                                        \
          sum += OPERAND_AT(Left, left, i, k) * OPERAND_AT(Right, right, j, k);                              \
        ((Result *)result->base)[i + j * left.outer_extent] = sum;                                           \
      }                                                                                                      \
  }
#define MATMUL(Left, Right, Result) \
  MATRIX_PRODUCT(Matmul, 1, Left, Right, Result) MATRIX_PRODUCT(MatmulTranspose, 0, Left, Right, Result)

#define EITHER_WAY(Left, Right, Result) MATMUL(Left, Right, Result) MATMUL(Right, Left, Result)
#define WITH_ITSELF_AND_INTEGERS(Type) \
  MATMUL(Type, Type, Type) EITHER_WAY(Type, Integer4, Type) EITHER_WAY(Type, Integer8, Type)

WITH_ITSELF_AND_INTEGERS(Real4)
WITH_ITSELF_AND_INTEGERS(Real8)
WITH_ITSELF_AND_INTEGERS(Complex4)
WITH_ITSELF_AND_INTEGERS(Complex8)
EITHER_WAY(Real4, Real8, Real8)
EITHER_WAY(Real4, Complex4, Complex4)
EITHER_WAY(Real4, Complex8, Complex8)
EITHER_WAY(Real8, Complex4, Complex8)
EITHER_WAY(Real8, Complex8, Complex8)
EITHER_WAY(Complex4, Complex8, Complex8)
