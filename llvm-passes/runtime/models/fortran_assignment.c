// flang's runtime: assignment, copies for contiguous arguments, and array constructors.
#include "fortran_descriptor.h"

SPECIALISED void copy_elements(const Descriptor *to, const Descriptor *from) {
  for (Index i = 0, count = element_count(to); i < count; i++) copy_element(to, i, from, i);
}

SPECIALISED bool shapes_differ(const Descriptor *to, const Descriptor *from) {
  bool differ = false;
  FOR_EACH_DIMENSION (d, from) differ |= to->dimension[d].extent != from->dimension[d].extent;
  return differ;
}

SPECIALISED void assign(Descriptor *to, const Descriptor *from, bool may_change_length) {
  require_plain_elements(to);
  require_plain_elements(from);
  bool is_allocatable = to->attribute == ALLOCATABLE;
  size_t bytes = from->element_bytes;
  bool lengths_differ = to->element_bytes != bytes;
  if (lengths_differ && !(is_allocatable && may_change_length && to->type == CHARACTER))
    stop("Fortran assignment between characters of different lengths or between dynamic types is not supported");
  bool reallocates = is_allocatable && (!to->base || lengths_differ || shapes_differ(to, from));
  if (from->rank && !reallocates && element_count(to) != element_count(from))
    stop("the two sides of a Fortran assignment differ in size");
  if (!from->rank && to->rank && !to->base && is_allocatable)
    stop("a Fortran scalar was assigned to an unallocated array");

  // The two sides may overlap, so the values pass through new memory, which a reallocation keeps.
  Index count = element_count(from->rank ? from : to);
  char *values = allocate_or_stop(count * bytes);
  for (Index i = 0; i < count; i++) __builtin_memcpy(values + i * bytes, element(from, i), bytes);
  if (reallocates) {
    free(to->base);
    to->base = values;
    to->element_bytes = bytes;
    copy_bounds(to, from);
    lay_out(to);
  } else {
    for (Index i = 0; i < count; i++) __builtin_memcpy(element(to, i), values + i * bytes, bytes);
    free(values);
  }
}

void FORTRAN(Assign)(Descriptor *to, const Descriptor *from, POSITION) { assign(to, from, true); }
void FORTRAN(AssignTemporary)(Descriptor *to, const Descriptor *from, POSITION) { assign(to, from, true); }

void FORTRAN(AssignExplicitLengthCharacter)(Descriptor *to, const Descriptor *from, POSITION) {
  assign(to, from, false);
}

// Makes `copy`, whose descriptor may hold anything, a contiguous copy of `original`.
SPECIALISED void duplicate(Descriptor *copy, const Descriptor *original) {
  copy->element_bytes = original->element_bytes;
  copy->version = original->version;
  copy->rank = original->rank;
  copy->type = original->type;
  copy->attribute = ALLOCATABLE;
  copy->flags = original->type == DERIVED ? original->flags & HAS_ADDENDUM : 0;
  if (copy->flags) *derived_type_slot(copy) = derived_type(original);
  copy_bounds(copy, original);
  allocate_elements(copy);
  copy_elements(copy, original);
}

void FORTRAN(ShallowCopy)(Descriptor *copy, const Descriptor *original, POSITION) { duplicate(copy, original); }
void FORTRAN(ShallowCopyDirect)(const Descriptor *to, const Descriptor *from, POSITION) { copy_elements(to, from); }

void FORTRAN(CopyInAssign)(Descriptor *temporary, const Descriptor *variable, POSITION) {
  require_plain_elements(variable);
  duplicate(temporary, variable);
}

void FORTRAN(CopyOutAssign)(const Descriptor *variable, Descriptor *temporary, POSITION) {
  if (variable) copy_elements(variable, temporary);
  free(temporary->base);
  temporary->base = NULL;
}

bool FORTRAN(IsContiguousUpTo)(const Descriptor *array, int dimensions) {
  require_modelled_rank(array);
  Index bytes = array->element_bytes;
  bool contiguous = true;
  FOR_EACH_DIMENSION (d, array)
    if (d < dimensions) {
      contiguous &= array->dimension[d].byte_stride == bytes || array->dimension[d].extent == 1;
      bytes *= array->dimension[d].extent;
    }
  return contiguous || bytes == 0;
}

bool FORTRAN(IsContiguous)(const Descriptor *array) {
  return element_count(array) == 0 || FORTRAN(IsContiguousUpTo)(array, MAX_RANK);
}

// The state of an array constructor, in storage that compiled code provides and never reads.
typedef struct {
  Descriptor *array;
  Index length, capacity;
  bool takes_length_from_values;
} Constructor;

void FORTRAN(InitArrayConstructorVector)(Constructor *constructor, Descriptor *array, bool takes_length_from_values,
                                         POSITION) {
  require_plain_elements(array);
  constructor->array = array;
  constructor->length = 0;
  constructor->capacity = array->base ? array->dimension[0].extent : 0;
  constructor->takes_length_from_values = takes_length_from_values;
}

// Makes room for `count` more elements, and returns the place of the first.
SPECIALISED Index extend(Constructor *constructor, Index count) {
  Descriptor *array = constructor->array;
  Index start = constructor->length, length = start + count;
  if (!array->base || length > constructor->capacity) {
    char *larger = allocate_or_stop(2 * length * array->element_bytes);
    if (start) __builtin_memcpy(larger, array->base, start * array->element_bytes);
    free(array->base);
    array->base = larger;
    array->dimension[0].byte_stride = array->element_bytes;
    constructor->capacity = 2 * length;
    set_bounds(array, 0, 1, length);
  } else if (length > array->dimension[0].extent) {
    array->dimension[0].extent = length;
  }
  constructor->length = length;
  return start;
}

void FORTRAN(PushArrayConstructorValue)(Constructor *constructor, const Descriptor *values) {
  Descriptor *array = constructor->array;
  if (constructor->takes_length_from_values && !array->base) array->element_bytes = values->element_bytes;
  if (array->element_bytes != values->element_bytes)
    stop("a Fortran array constructor with characters of different lengths is not supported");
  Index count = element_count(values), start = extend(constructor, count);
  for (Index i = 0; i < count; i++) copy_element(array, start + i, values, i);
}

void FORTRAN(PushArrayConstructorSimpleScalar)(Constructor *constructor, const void *value) {
  Index place = extend(constructor, 1);
  __builtin_memcpy(element(constructor->array, place), value, constructor->array->element_bytes);
}
