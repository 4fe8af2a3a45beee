// flang's array descriptor, which is CFI_cdesc_t of ISO_Fortran_binding.h, and what the Fortran models share.
//
// Elements are named by their place in array element order, so that no model keeps subscripts in memory.
#pragma once
#include <stdint.h>

#include "model.h"

#define FORTRAN(name) MODEL(_FortranA##name)

// The source position that most entry points take for their error messages.
#define POSITION __attribute__((unused)) const char *file, __attribute__((unused)) int line
#define UNUSED __attribute__((unused))

typedef ptrdiff_t Index;

typedef struct {
  Index lower_bound, extent, byte_stride;
} Dimension;

typedef struct {
  char *base;
  size_t element_bytes;
  int version;
  unsigned char rank;
  signed char type;
  unsigned char attribute;
  unsigned char flags;
  Dimension dimension[];
} Descriptor;

enum { INTEGER1 = 7, INTEGER2, INTEGER4, INTEGER8, REAL4 = 27, REAL8, COMPLEX4 = 34, COMPLEX8 };
enum { CHARACTER = 40, DERIVED = 42, ANY_TYPE = -1 };
enum { POINTER = 1, ALLOCATABLE = 2 };
enum { HAS_ADDENDUM = 1, DESCRIPTOR_VERSION = 20240719 };

// See fortran_type.h.
typedef struct DerivedType DerivedType;

// Unrolled, so that each field of a descriptor is read at a constant offset, and the memory analysis can tell
// the base address from the bounds.
enum { MAX_RANK = 7 };
#define FOR_EACH_DIMENSION(d, array) \
  _Pragma("clang loop unroll(full)") for (int d = 0; d < MAX_RANK; d++) if (d < (array)->rank)

SPECIALISED void require_modelled_rank(const Descriptor *array) {
  __adjoin_refuse_if(array->rank > MAX_RANK, "a Fortran array of rank above 7 is handed to flang's runtime");
}

static inline Index element_count(const Descriptor *array) {
  if (array->rank > MAX_RANK) stop("a Fortran array of rank above 7 is handed to flang's runtime");
  Index count = 1;
  FOR_EACH_DIMENSION (d, array) count *= array->dimension[d].extent;
  return count;
}

// A scalar answers every place with itself, which broadcasts it.
static inline Index byte_offset(const Descriptor *array, Index place) {
  Index offset = 0;
  FOR_EACH_DIMENSION (d, array) {
    Index extent = array->dimension[d].extent;
    offset += (d + 1 == array->rank ? place : place % extent) * array->dimension[d].byte_stride;
    place /= extent;
  }
  return offset;
}

SPECIALISED char *element(const Descriptor *array, Index place) { return array->base + byte_offset(array, place); }

// Reals that are known to be such are copied as reals, so that nothing else is thought to be in the caller's arrays.
SPECIALISED void copy_bytes(char *to, const char *from, size_t bytes, int type) {
  if (!__adjoin_is_known(type)) __builtin_memcpy(to, from, bytes);
  else if (type == REAL8) *(double *)to = *(const double *)from;
  else if (type == REAL4) *(float *)to = *(const float *)from;
  else if (type == COMPLEX8) *(double _Complex *)to = *(const double _Complex *)from;
  else if (type == COMPLEX4) *(float _Complex *)to = *(const float _Complex *)from;
  else __builtin_memcpy(to, from, bytes);
}

SPECIALISED void copy_element(const Descriptor *to, Index to_place, const Descriptor *from, Index from_place) {
  char *target = element(to, to_place), *source = element(from, from_place);
  if (__adjoin_is_known(to->type)) copy_bytes(target, source, from->element_bytes, to->type);
  else copy_bytes(target, source, from->element_bytes, from->type);
}

static inline Index integer_element(const Descriptor *array, Index place) {
  const void *address = element(array, place);
  switch (array->element_bytes) {
    case 1: return *(const int8_t *)address;
    case 2: return *(const int16_t *)address;
    case 4: return *(const int32_t *)address;
    default: return *(const int64_t *)address;
  }
}

// An absent mask selects everything.
SPECIALISED bool is_selected(const Descriptor *mask, Index place) { return !mask || integer_element(mask, place); }

// The number of places between neighbours along dimension `along`.
static inline Index place_stride(const Descriptor *array, int along) {
  Index stride = 1;
  FOR_EACH_DIMENSION (d, array)
    if (d < along) stride *= array->dimension[d].extent;
  return stride;
}

static inline Index extent_along(const Descriptor *array, int along) {
  Index extent = 1;
  FOR_EACH_DIMENSION (d, array)
    if (d == along) extent = array->dimension[d].extent;
  return extent;
}

SPECIALISED void set_bounds(Descriptor *array, int d, Index lower_bound, Index extent) {
  array->dimension[d].lower_bound = extent > 0 ? lower_bound : 1;
  array->dimension[d].extent = extent > 0 ? extent : 0;
}

SPECIALISED void copy_bounds(Descriptor *to, const Descriptor *from) {
  FOR_EACH_DIMENSION (d, from) set_bounds(to, d, from->dimension[d].lower_bound, from->dimension[d].extent);
}

// Makes the strides those of a contiguous array, and returns its size in bytes.
static inline size_t lay_out(Descriptor *array) {
  require_modelled_rank(array);
  size_t bytes = array->element_bytes;
  FOR_EACH_DIMENSION (d, array) {
    array->dimension[d].byte_stride = bytes;
    bytes *= array->dimension[d].extent;
  }
  return bytes;
}

SPECIALISED void allocate_elements(Descriptor *array) { array->base = allocate_or_stop(lay_out(array)); }

// The addendum follows the last dimension.
SPECIALISED const DerivedType **derived_type_slot(const Descriptor *array) {
  return (const DerivedType **)&array->dimension[array->rank];
}

SPECIALISED const DerivedType *derived_type(const Descriptor *array) {
  return array->type == DERIVED && array->flags & HAS_ADDENDUM ? *derived_type_slot(array) : NULL;
}

SPECIALISED bool is_character(const Descriptor *array) { return array->type == CHARACTER; }

// Text is cut, or filled with blanks.
SPECIALISED void copy_value(char *to, size_t bytes, const Descriptor *from, Index place) {
  size_t given = is_character(from) && from->element_bytes < bytes ? from->element_bytes : bytes;
  copy_bytes(to, element(from, place), given, from->type);
  if (is_character(from)) __builtin_memset(to + given, ' ', bytes - given);
}

SPECIALISED void copy_dynamic_type(Descriptor *to, const Descriptor *from) {
  to->element_bytes = from->element_bytes;
  to->type = from->type;
  if (to->flags & HAS_ADDENDUM) *derived_type_slot(to) = derived_type(from);
}

// Makes `to`, which may hold anything, describe the type and the rank of `from`.
SPECIALISED void describe_like(Descriptor *to, const Descriptor *from, unsigned char attribute) {
  to->version = from->version;
  to->rank = from->rank;
  to->attribute = attribute;
  to->flags = from->type == DERIVED ? from->flags & HAS_ADDENDUM : 0;
  copy_dynamic_type(to, from);
}

SPECIALISED void copy_layout(Descriptor *to, const Descriptor *from) {
  require_modelled_rank(from);
  to->base = from->base;
  FOR_EACH_DIMENSION (d, from) to->dimension[d] = from->dimension[d];
}

// Element `place` of an array of numbers of any type.
#define NUMBER_AT(Type, array, place)                                        \
  ((array)->type == REAL8      ? (Type) * (double *)element(array, place)    \
   : (array)->type == REAL4    ? (Type) * (float *)element(array, place)     \
   : (array)->type == COMPLEX8 ? (Type) * (double _Complex *)element(array, place) \
   : (array)->type == COMPLEX4 ? (Type) * (float _Complex *)element(array, place)  \
                               : (Type)integer_element(array, place))
