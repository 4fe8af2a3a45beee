// flang's runtime: assignment, copies for contiguous arguments, and array constructors.
#include "fortran_type.h"

SPECIALISED void copy_elements(const Descriptor *to, const Descriptor *from) {
  for (Index i = 0, count = element_count(to); i < count; i++) copy_element(to, i, from, i);
}

SPECIALISED bool shapes_differ(const Descriptor *to, const Descriptor *from) {
  bool differ = false;
  FOR_EACH_DIMENSION (d, from) differ |= to->dimension[d].extent != from->dimension[d].extent;
  return differ;
}

typedef enum {
  KEEPS_TYPE,
  // The left side takes the right side's length, or its dynamic type.
  TAKES_LENGTH,
  TAKES_TYPE,
  // The same, where the left side is a temporary, whose contents are undefined.
  IS_FRESH,
} Manner;

SPECIALISED void assign(Descriptor *to, const Descriptor *from, Manner manner) {
  // Either side may be the one whose type the optimiser can see.
  const DerivedType *old = from->type == DERIVED || manner == TAKES_TYPE ? derived_type(to) : NULL;
  bool is_allocatable = to->attribute == ALLOCATABLE;
  bool takes_type = is_allocatable && (manner >= TAKES_TYPE || (manner == TAKES_LENGTH && is_character(from)));
  const DerivedType *type = manner == TAKES_TYPE || (old && takes_type) ? derived_type(from) : old;
  int code = from->type;
  size_t bytes = takes_type || (code != DERIVED && code != CHARACTER) ? from->element_bytes : to->element_bytes;
  bool types_differ = bytes != to->element_bytes || type != old || (takes_type && to->type != from->type);
  bool reallocates = is_allocatable && (!to->base || types_differ || shapes_differ(to, from));
  if (from->rank && !reallocates && element_count(to) != element_count(from))
    stop("the two sides of a Fortran assignment differ in size");
  if (!from->rank && to->rank && !to->base && is_allocatable)
    stop("a Fortran scalar was assigned to an unallocated array");

  // The two sides may overlap, so the values pass through new memory, which a reallocation keeps.
  Index count = element_count(from->rank ? from : to);
  char *values = allocate_or_stop(count * bytes);
  for (Index i = 0; i < count; i++) copy_value(values + i * bytes, bytes, from, i);
  if (type && !type->needs_no_destruction)
    for (Index i = 0; i < count; i++) FOR_TYPE(copy_parts)(type, values + i * bytes);

  bool is_defined = manner != IS_FRESH && type && !type->has_no_defined_assignment;
  if (to->base && manner != IS_FRESH) {
    finalize_elements(to, old);
    if (reallocates || !is_defined) free_parts_of_elements(to, old);
  }
  if (reallocates) {
    free(to->base);
    if (takes_type) copy_dynamic_type(to, from);
    copy_bounds(to, from);
    size_t size = lay_out(to);
    to->base = is_defined ? allocate_or_stop(size) : values;
    if (!is_defined) return;
    initialize_elements(to, type);
  }
  for (Index i = 0; i < count; i++) {
    if (!is_defined) copy_bytes(element(to, i), values + i * bytes, bytes, code);
    else FOR_TYPE(assign_parts)(type, element(to, i), values + i * bytes), FOR_TYPE(free_parts)(type, values + i * bytes);
  }
  free(values);
}

void FORTRAN(Assign)(Descriptor *to, const Descriptor *from, POSITION) { assign(to, from, TAKES_LENGTH); }
void FORTRAN(AssignTemporary)(Descriptor *to, const Descriptor *from, POSITION) { assign(to, from, IS_FRESH); }
void FORTRAN(AssignPolymorphic)(Descriptor *to, const Descriptor *from, POSITION) { assign(to, from, TAKES_TYPE); }

void FORTRAN(AssignExplicitLengthCharacter)(Descriptor *to, const Descriptor *from, POSITION) {
  assign(to, from, KEEPS_TYPE);
}

// Makes `copy`, whose descriptor may hold anything, a contiguous copy of `original`.
SPECIALISED void duplicate(Descriptor *copy, const Descriptor *original) {
  describe_like(copy, original, ALLOCATABLE);
  copy_bounds(copy, original);
  allocate_elements(copy);
  copy_elements(copy, original);
}

void FORTRAN(ShallowCopy)(Descriptor *copy, const Descriptor *original, POSITION) { duplicate(copy, original); }
void FORTRAN(ShallowCopyDirect)(const Descriptor *to, const Descriptor *from, POSITION) { copy_elements(to, from); }

void FORTRAN(CopyInAssign)(Descriptor *temporary, const Descriptor *variable, POSITION) { duplicate(temporary, variable); }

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
  const DerivedType *type = derived_type(values);
  Index count = element_count(values), start = extend(constructor, count);
  for (Index i = 0; i < count; i++) {
    copy_value(element(array, start + i), array->element_bytes, values, i);
    if (type && !type->needs_no_destruction) FOR_TYPE(copy_parts)(type, element(array, start + i));
  }
}

void FORTRAN(PushArrayConstructorSimpleScalar)(Constructor *constructor, const void *value) {
  Index place = extend(constructor, 1);
  __builtin_memcpy(element(constructor->array, place), value, constructor->array->element_bytes);
}

// What FORALL and WHERE save before they assign: copies of values, or only descriptors.
typedef struct {
  Descriptor **entries;
  Index count, capacity;
} Stack;

enum { LARGEST_DESCRIPTOR = sizeof(Descriptor) + MAX_RANK * sizeof(Dimension) + 2 * sizeof(void *) };

SPECIALISED Stack *new_stack(void) {
  Stack *stack = allocate_or_stop(sizeof *stack);
  *stack = (Stack){NULL, 0, 0};
  return stack;
}

SPECIALISED Descriptor *push(Stack *stack) {
  if (stack->count == stack->capacity) {
    Descriptor **larger = allocate_or_stop((stack->capacity = 2 * stack->count + 8) * sizeof *larger);
    for (Index i = 0; i < stack->count; i++) larger[i] = stack->entries[i];
    free(stack->entries);
    stack->entries = larger;
  }
  return stack->entries[stack->count++] = allocate_or_stop(LARGEST_DESCRIPTOR);
}

SPECIALISED void describe_entry(Descriptor *to, const Descriptor *from) {
  describe_like(to, from, from->attribute);
  copy_layout(to, from);
}

SPECIALISED void destroy_stack(Stack *stack, bool owns_values) {
  for (Index i = 0; i < stack->count; i++) {
    if (owns_values) free(stack->entries[i]->base);
    free(stack->entries[i]);
  }
  free(stack->entries);
  free(stack);
}

void *FORTRAN(CreateValueStack)(POSITION) { return new_stack(); }
void *FORTRAN(CreateDescriptorStack)(POSITION) { return new_stack(); }
void FORTRAN(PushDescriptor)(Stack *stack, const Descriptor *value) { describe_entry(push(stack), value); }
void FORTRAN(ValueAt)(Stack *stack, uint64_t i, Descriptor *value) { describe_entry(value, stack->entries[i]); }
void FORTRAN(DescriptorAt)(Stack *stack, uint64_t i, Descriptor *value) { describe_entry(value, stack->entries[i]); }
void FORTRAN(DestroyValueStack)(Stack *stack) { destroy_stack(stack, true); }
void FORTRAN(DestroyDescriptorStack)(Stack *stack) { destroy_stack(stack, false); }

void FORTRAN(PushValue)(Stack *stack, const Descriptor *value) {
  const DerivedType *type = derived_type(value);
  __adjoin_refuse_if(type && !type->needs_no_destruction, "FORALL saves a Fortran type with allocatable components");
  duplicate(push(stack), value);
}

void FORTRAN(CopyAndUpdateDescriptor)(Descriptor *to, const Descriptor *from, const DerivedType *new_type,
                                      signed char attribute, int lower_bounds) {
  enum { KEPT, ONES };
  describe_like(to, from, attribute);
  copy_layout(to, from);
  if (new_type) {
    to->flags |= HAS_ADDENDUM, to->type = DERIVED, to->element_bytes = new_type->bytes;
    *derived_type_slot(to) = new_type;
  }
  if (lower_bounds != KEPT) FOR_EACH_DIMENSION (d, from) to->dimension[d].lower_bound = lower_bounds == ONES;
}
