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
enum { CHARACTER = 40, DERIVED = 42 };
enum { POINTER = 1, ALLOCATABLE = 2 };
enum { HAS_ADDENDUM = 1, DESCRIPTOR_VERSION = 20240719 };

// The compiler's tables for a derived type, as its module __fortran_type_info lays them out. Arrays of char
// stand for fields that no model reads.
typedef struct DerivedType DerivedType;

typedef struct {
  unsigned char genre;
  int64_t value;
} TypeValue;

typedef struct {
  char name[24];
  unsigned char genre, category, kind, rank;
  size_t offset;
  TypeValue character_length;
  const DerivedType *derived_type;
  char length_parameters[96];
  const TypeValue *bounds;
  char bounds_descriptor[80];
  const void *initial_value;
} Component;

typedef struct {
  char name[24];
  size_t offset;
  void *initial_target;
} ProcedurePointer;

struct DerivedType {
  char bindings_and_name[88];
  size_t bytes;
  char type_parameters[136];
  const Component *components;
  char component_descriptor[24];
  Index component_count;
  char rest_of_component_descriptor[24];
  const ProcedurePointer *procedure_pointers;
  char procedure_pointer_descriptor[24];
  Index procedure_pointer_count;
  char special_procedures[92];
  bool has_parent, needs_no_initialization, needs_no_destruction, needs_no_finalization, has_no_defined_assignment;
};
_Static_assert(sizeof(Component) == 256 && sizeof(DerivedType) == 440, "the layout of flang 22");

// Unrolled, so that each field of a descriptor is read at a constant offset, and the memory analysis can tell
// the base address from the bounds.
enum { MAX_RANK = 7 };
#define FOR_EACH_DIMENSION(d, array) \
  _Pragma("clang loop unroll(full)") for (int d = 0; d < MAX_RANK; d++) if (d < (array)->rank)

SPECIALISED void require_modelled_rank(const Descriptor *array) {
  if (array->rank > MAX_RANK) stop("Fortran arrays of rank above 7 are not supported");
}

static inline Index element_count(const Descriptor *array) {
  require_modelled_rank(array);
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

SPECIALISED void copy_element(const Descriptor *to, Index to_place, const Descriptor *from, Index from_place) {
  __builtin_memcpy(element(to, to_place), element(from, from_place), from->element_bytes);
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

// Stops unless copying the bytes of an element copies it, and freeing them destroys it.
SPECIALISED void require_plain_elements(const Descriptor *array) {
  const DerivedType *type = derived_type(array);
  if (type && !(type->needs_no_destruction && type->needs_no_finalization && type->has_no_defined_assignment))
    stop(
        "a Fortran derived type with allocatable components, a final procedure or a defined assignment cannot be "
        "copied or allocated as a whole; work on its components instead");
}
