// flang's runtime: reductions. Sums are plain, where the real ones are compensated, so the
// last digits of a result may differ.
#include <math.h>

#include "fortran_descriptor.h"

// The elements that one value of a reduction is made from.
typedef struct {
  const Descriptor *array, *mask;
  Index first, stride, count;
} Line;

SPECIALISED Line whole(const Descriptor *array, const Descriptor *mask) {
  return (Line){array, mask, 0, 1, element_count(array)};
}

// The line that gives element `place` of a reduction with DIM=.
SPECIALISED Line line_along(const Descriptor *array, const Descriptor *mask, int dim, Index place) {
  Index stride = place_stride(array, dim - 1), extent = extent_along(array, dim - 1);
  return (Line){array, mask, place % stride + place / stride * stride * extent, stride, extent};
}

#define FOR_EACH_SELECTED(i, line)       \
  for (Index i = 0; i < line.count; i++) \
    if (is_selected(line.mask, line.first + i * line.stride))
#define AT(Type, array, place) (*(Type *)element(array, place))
#define ON_LINE(Type, line, i) AT(Type, line.array, line.first + (i) * line.stride)

#define ARITHMETIC(Kind, Type)                                                    \
  SPECIALISED Type sum##Kind(Line line) {                                         \
    Type sum = 0;                                                                 \
    FOR_EACH_SELECTED (i, line) sum += ON_LINE(Type, line, i);                    \
    return sum;                                                                   \
  }                                                                               \
  /* No early exit at a zero: the later factors are that element's derivative. */ \
  SPECIALISED Type product##Kind(Line line) {                                     \
    Type product = 1;                                                             \
    FOR_EACH_SELECTED (i, line) product *= ON_LINE(Type, line, i);                \
    return product;                                                               \
  }

// `locate` counts from 1, and gives 0 for an empty line. Any number beats a NaN.
#define ORDERED(Kind, Type, lowest, highest)                                                                          \
  SPECIALISED Index locate##Kind(Line line, bool largest, bool last) {                                                \
    Index found = 0;                                                                                                  \
    Type best = 0;                                                                                                    \
    FOR_EACH_SELECTED (i, line) {                                                                                     \
      Type value = ON_LINE(Type, line, i);                                                                            \
      bool better =                                                                                                   \
          best != best ? last || value == value : (largest ? value > best : value < best) || (last && value == best); \
      if (!found || better) found = i + 1, best = value;                                                              \
    }                                                                                                                 \
    return found;                                                                                                     \
  }                                                                                                                   \
  SPECIALISED Type maxval##Kind(Line line) {                                                                          \
    Index found = locate##Kind(line, true, false);                                                                    \
    return found ? extreme##Kind(line, ON_LINE(Type, line, found - 1)) : lowest;                                      \
  }                                                                                                                   \
  SPECIALISED Type minval##Kind(Line line) {                                                                          \
    Index found = locate##Kind(line, false, false);                                                                   \
    return found ? extreme##Kind(line, ON_LINE(Type, line, found - 1)) : highest;                                     \
  }

// The value is `best`, and the elements that equal it share its derivative equally.
#define SHARED_AT_TIE(Kind, Type)                                                                \
  SPECIALISED Type extreme##Kind(Line line, Type best) {                                         \
    if (__builtin_isinf(best)) return best;                                                      \
    Type zero = 0, ties = 0;                                                                     \
    FOR_EACH_SELECTED (i, line)                                                                  \
      if (ON_LINE(Type, line, i) == best) zero += best - ON_LINE(Type, line, i), ties++;         \
    return ties > 1 ? best - zero / ties : best;                                                 \
  }
SHARED_AT_TIE(Real4, float)
SHARED_AT_TIE(Real8, double)
#define extremeInteger4(line, best) best
#define extremeInteger8(line, best) best

// Scaled by a power of two, which carries no derivative, so that no square overflows.
#define NORM(Kind, Type, suffix)                                                                       \
  SPECIALISED Type norm2##Kind(Line line) {                                                            \
    Type largest = 0, squares = 0;                                                                     \
    FOR_EACH_SELECTED (i, line) largest = fmax##suffix(largest, fabs##suffix(ON_LINE(Type, line, i))); \
    int exponent = largest > 0 && largest < INFINITY ? ilogb##suffix(largest) : 0;                     \
    FOR_EACH_SELECTED (i, line) {                                                                      \
      Type scaled = scalbn##suffix(ON_LINE(Type, line, i), -exponent);                                 \
      squares += scaled * scaled;                                                                      \
    }                                                                                                  \
    return scalbn##suffix(sqrt##suffix(squares), exponent);                                            \
  }

typedef float _Complex Complex4;
typedef double _Complex Complex8;

ARITHMETIC(Integer4, int32_t)
ARITHMETIC(Integer8, int64_t)
ARITHMETIC(Real4, float)
ARITHMETIC(Real8, double)
ARITHMETIC(Complex4, Complex4)
ARITHMETIC(Complex8, Complex8)
ORDERED(Integer4, int32_t, INT32_MIN, INT32_MAX)
ORDERED(Integer8, int64_t, INT64_MIN, INT64_MAX)
ORDERED(Real4, float, -__FLT_MAX__, __FLT_MAX__)
ORDERED(Real8, double, -__DBL_MAX__, __DBL_MAX__)
NORM(Real4, float, f)
NORM(Real8, double, )

SPECIALISED void require_usual_kind(int type) {
  bool is_usual = type == REAL4 || type == REAL8 || type == INTEGER4 || type == INTEGER8 || type == COMPLEX4 || type == COMPLEX8;
  __adjoin_refuse_if(!is_usual, "a Fortran reduction with DIM= takes something else than numbers of kind 4 or 8");
}

// Reductions of a whole array.

#define WHOLE(Name, reduce, Kind, Type)                                                                 \
  Type FORTRAN(Name##Kind)(const Descriptor *array, POSITION, UNUSED int dim, const Descriptor *mask) { \
    return reduce##Kind(whole(array, mask));                                                            \
  }
#define WHOLE_OF_EACH_KIND(Name, reduce) \
  WHOLE(Name, reduce, Integer4, int32_t) \
  WHOLE(Name, reduce, Integer8, int64_t) \
  WHOLE(Name, reduce, Real4, float)      \
  WHOLE(Name, reduce, Real8, double)
WHOLE_OF_EACH_KIND(Sum, sum)
WHOLE_OF_EACH_KIND(Product, product)
WHOLE_OF_EACH_KIND(Maxval, maxval)
WHOLE_OF_EACH_KIND(Minval, minval)

#define WHOLE_COMPLEX(Name, reduce, Kind)                                                         \
  void FORTRAN(Cpp##Name##Kind)(Kind * result, const Descriptor *array, POSITION, UNUSED int dim, \
                                const Descriptor *mask) {                                         \
    *result = reduce##Kind(whole(array, mask));                                                   \
  }
WHOLE_COMPLEX(Sum, sum, Complex4)
WHOLE_COMPLEX(Sum, sum, Complex8)
WHOLE_COMPLEX(Product, product, Complex4)
WHOLE_COMPLEX(Product, product, Complex8)

float FORTRAN(Norm2_4)(const Descriptor *array, POSITION, UNUSED int dim) { return norm2Real4(whole(array, NULL)); }
double FORTRAN(Norm2_8)(const Descriptor *array, POSITION, UNUSED int dim) { return norm2Real8(whole(array, NULL)); }

int64_t FORTRAN(Count)(const Descriptor *mask, POSITION, UNUSED int dim) {
  int64_t selected = 0;
  for (Index i = 0, count = element_count(mask); i < count; i++) selected += is_selected(mask, i);
  return selected;
}

bool FORTRAN(Any)(const Descriptor *mask, POSITION, int dim) { return FORTRAN(Count)(mask, file, line, dim) > 0; }

bool FORTRAN(All)(const Descriptor *mask, POSITION, int dim) {
  return FORTRAN(Count)(mask, file, line, dim) == element_count(mask);
}

// Reductions with DIM=, which have one entry point for all types.

SPECIALISED Index allocate_reduced(Descriptor *result, const Descriptor *array, int dim) {
  if (dim < 1 || dim > array->rank) stop("DIM= of a Fortran reduction is out of range");
  FOR_EACH_DIMENSION (d, result) set_bounds(result, d, 1, extent_along(array, d + (d >= dim - 1)));
  allocate_elements(result);
  return element_count(result);
}

#define CASE(code, reduce, Type)                                                                     \
  case code:                                                                                         \
    for (Index i = 0; i < count; i++) AT(Type, result, i) = reduce(line_along(array, mask, dim, i)); \
    break;
#define REAL_CASES(reduce) CASE(REAL4, reduce##Real4, float) CASE(REAL8, reduce##Real8, double)
#define ORDERED_CASES(reduce) \
  REAL_CASES(reduce) CASE(INTEGER4, reduce##Integer4, int32_t) CASE(INTEGER8, reduce##Integer8, int64_t)
#define ARITHMETIC_CASES(reduce) \
  ORDERED_CASES(reduce) CASE(COMPLEX4, reduce##Complex4, Complex4) CASE(COMPLEX8, reduce##Complex8, Complex8)

// The result's type is the array's, and is more often a constant that the optimiser can see.
#define REDUCE_ALONG(cases)                           \
  require_usual_kind(result->type);                   \
  Index count = allocate_reduced(result, array, dim); \
  switch (result->type) { cases }
#define ALONG Descriptor *result, const Descriptor *array, int dim, POSITION

void FORTRAN(SumDim)(ALONG, const Descriptor *mask) { REDUCE_ALONG(ARITHMETIC_CASES(sum)) }
void FORTRAN(ProductDim)(ALONG, const Descriptor *mask) { REDUCE_ALONG(ARITHMETIC_CASES(product)) }
void FORTRAN(MaxvalDim)(ALONG, const Descriptor *mask) { REDUCE_ALONG(ORDERED_CASES(maxval)) }
void FORTRAN(MinvalDim)(ALONG, const Descriptor *mask) { REDUCE_ALONG(ORDERED_CASES(minval)) }

void FORTRAN(Norm2Dim)(ALONG) {
  const Descriptor *mask = NULL;
  REDUCE_ALONG(REAL_CASES(norm2))
}

// REDUCE, whose operation takes addresses or values.

#define BY_ADDRESS(Type, operation, a, b) ((Type(*)(const Type *, const Type *))operation)(&a, &b)
#define BY_VALUE(Type, operation, a, b) ((Type(*)(Type, Type))operation)(a, b)
#define OPERATION void *operation, POSITION, int dim, const Descriptor *mask, const void *identity, UNUSED bool is_ordered

#define FOLD(Kind, Type, Way, APPLY)                                                                   \
  SPECIALISED Type fold##Kind##Way(Line line, void *operation, const Type *identity) {                 \
    Type total = 0;                                                                                    \
    bool has_begun = false;                                                                            \
    FOR_EACH_SELECTED (i, line) {                                                                      \
      Type next = ON_LINE(Type, line, i);                                                              \
      total = has_begun ? APPLY(Type, operation, total, next) : next;                                  \
      has_begun = true;                                                                                \
    }                                                                                                  \
    if (!has_begun && !identity) stop("REDUCE of no elements needs IDENTITY=");                        \
    return has_begun ? total : *identity;                                                              \
  }
#define FOLD_ALONG(Name, Kind, Type, Way)                                                              \
  void FORTRAN(Name##Kind##Dim##Way)(Descriptor * result, const Descriptor *array, OPERATION) {        \
    for (Index i = 0, count = allocate_reduced(result, array, dim); i < count; i++)                    \
      AT(Type, result, i) = fold##Kind##Way(line_along(array, mask, dim, i), operation, identity);     \
  }
#define REAL_REDUCE(Kind, Type, Way, APPLY)                                                            \
  FOLD(Kind, Type, Way, APPLY) FOLD_ALONG(Reduce, Kind, Type, Way)                                     \
  Type FORTRAN(Reduce##Kind##Way)(const Descriptor *array, OPERATION) {                                \
    return (void)dim, fold##Kind##Way(whole(array, mask), operation, identity);                        \
  }
#define COMPLEX_REDUCE(Kind, Way, APPLY)                                                               \
  FOLD(Kind, Kind, Way, APPLY) FOLD_ALONG(CppReduce, Kind, Kind, Way)                                  \
  void FORTRAN(CppReduce##Kind##Way)(Kind * result, const Descriptor *array, OPERATION) {              \
    *result = ((void)dim, fold##Kind##Way(whole(array, mask), operation, identity));                   \
  }
#define REDUCE_OF_EACH_KIND(Way, APPLY)                                       \
  REAL_REDUCE(Real4, float, Way, APPLY) REAL_REDUCE(Real8, double, Way, APPLY) \
  COMPLEX_REDUCE(Complex4, Way, APPLY) COMPLEX_REDUCE(Complex8, Way, APPLY)
REDUCE_OF_EACH_KIND(Ref, BY_ADDRESS)
REDUCE_OF_EACH_KIND(Value, BY_VALUE)

// MAXLOC and MINLOC.

static void set_integer_element(const Descriptor *array, Index place, Index value) {
  switch (array->element_bytes) {
    case 1: AT(int8_t, array, place) = value; break;
    case 2: AT(int16_t, array, place) = value; break;
    case 4: AT(int32_t, array, place) = value; break;
    default: AT(int64_t, array, place) = value;
  }
}

static void store_subscripts(Descriptor *result, const Descriptor *array, Index found) {
  set_bounds(result, 0, 1, array->rank);
  allocate_elements(result);
  for (int d = 0; d < array->rank; d++)
    set_integer_element(result, d, found ? (found - 1) / place_stride(array, d) % extent_along(array, d) + 1 : 0);
}

#define LOCATION(Name, Kind, largest)                                                               \
  void FORTRAN(Name##Kind)(Descriptor * result, const Descriptor *array, UNUSED int kind, POSITION, \
                           const Descriptor *mask, bool last) {                                     \
    store_subscripts(result, array, locate##Kind(whole(array, mask), largest, last));               \
  }
LOCATION(Maxloc, Real4, true)
LOCATION(Maxloc, Real8, true)
LOCATION(Minloc, Real4, false)
LOCATION(Minloc, Real8, false)

SPECIALISED Index locate(Line line, bool largest, bool last) {
  switch (line.array->type) {
    case REAL4: return locateReal4(line, largest, last);
    case REAL8: return locateReal8(line, largest, last);
    case INTEGER4: return locateInteger4(line, largest, last);
    default: return locateInteger8(line, largest, last);
  }
}

#define LOCATION_ALONG(Name, largest)                                                                  \
  void FORTRAN(Name)(Descriptor * result, const Descriptor *array, UNUSED int kind, int dim, POSITION, \
                     const Descriptor *mask, bool last) {                                              \
    require_usual_kind(array->type);                                                                   \
    for (Index i = 0, count = allocate_reduced(result, array, dim); i < count; i++)                    \
      set_integer_element(result, i, locate(line_along(array, mask, dim, i), largest, last));          \
  }
LOCATION_ALONG(MaxlocDim, true)
LOCATION_ALONG(MinlocDim, false)
