// flang's runtime: the start, the copy and the end of a variable of derived type.
#include "fortran_type.h"

enum { DATA_COMPONENT = 1, POINTER_COMPONENT, ALLOCATABLE_COMPONENT };
enum { EXPLICIT_VALUE = 2 };
enum { SCALAR_ASSIGNMENT = 1, ELEMENTAL_ASSIGNMENT, ELEMENTAL_FINAL = 7, ANY_RANK_FINAL, SCALAR_FINAL };

#define KEPT_APART __attribute__((noinline))
// The engine unrolls these loops, once it has a table.
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLLED _Pragma("clang loop unroll(full)")
#define FOR_EACH_COMPONENT(component, type, first) \
  UNROLLED for (Index number = first; number < type->component_count; number++) \
    for (const Component *component = &type->components[number], *once = component; once; once = NULL)

SPECIALISED Index component_elements(const Component *component) {
  Index count = 1;
  UNROLLED for (int d = 0; d < component->rank; d++) {
    Index extent = component->bounds[2 * d + 1].value - component->bounds[2 * d].value + 1;
    count *= extent > 0 ? extent : 0;
  }
  return count;
}

SPECIALISED size_t component_element_bytes(const Component *component) {
  size_t bytes = bytes_of_kind(component->category, component->kind);
  if (component->category == OF_DERIVED) return component->derived_type ? component->derived_type->bytes : 0;
  if (component->category != OF_CHARACTER) return bytes;
  return component->character_length.genre == EXPLICIT_VALUE ? bytes * component->character_length.value : 0;
}

SPECIALISED size_t component_bytes(const Component *component) {
  if (component->genre == DATA_COMPONENT) return component_elements(component) * component_element_bytes(component);
  size_t addendum = component->category == OF_DERIVED ? 2 * sizeof(void *) : 0;
  return sizeof(Descriptor) + component->rank * sizeof(Dimension) + addendum;
}

SPECIALISED void describe_as_unallocated(Descriptor *array, const Component *component) {
  array->base = NULL;
  array->element_bytes = component_element_bytes(component);
  array->version = DESCRIPTOR_VERSION;
  array->rank = component->rank;
  array->type = component->derived_type ? DERIVED : type_code(component->category, component->kind);
  array->attribute = component->genre == POINTER_COMPONENT ? POINTER : ALLOCATABLE;
  array->flags = component->category == OF_DERIVED ? HAS_ADDENDUM : 0;
  UNROLLED for (int d = 0; d < component->rank; d++) array->dimension[d] = (Dimension){1, 0, 0};
  if (component->category == OF_DERIVED) *(const DerivedType **)&array->dimension[component->rank] = component->derived_type;
}

// The table knows the rank, and whether the type is derived, before the program runs.
SPECIALISED const DerivedType *dynamic_type(const Descriptor *array, const Component *component) {
  if (component->category != OF_DERIVED || array->type != DERIVED) return NULL;
  return *(const DerivedType **)&array->dimension[component->rank];
}

SPECIALISED Index allocated_elements(const Descriptor *array, const Component *component) {
  Index count = 1;
  UNROLLED for (int d = 0; d < component->rank; d++) count *= array->dimension[d].extent;
  return count;
}

// For the objects of a component, which are contiguous.
#define FOR_EACH_PART(part, start, count, type) \
  for (char *part = start, *end = part + (count) * type->bytes; part < end; part += type->bytes)

KEPT_APART void FOR_TYPE(initialize)(const DerivedType *type, char *object) {
  UNROLLED for (Index p = 0; p < type->procedure_pointer_count; p++)
    *(void **)(object + type->procedure_pointers[p].offset) = type->procedure_pointers[p].initial_target;
  FOR_EACH_COMPONENT (component, type, 0) {
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    __adjoin_refuse_if(component->genre > ALLOCATABLE_COMPONENT, "a Fortran derived type has length parameters");
    if (component->initial_value) __builtin_memcpy(field, component->initial_value, component_bytes(component));
    else if (component->genre != DATA_COMPONENT) describe_as_unallocated((Descriptor *)field, component);
    else if (inner && !inner->needs_no_initialization)
      FOR_EACH_PART (part, field, component_elements(component), inner) FOR_TYPE(initialize)(inner, part);
  }
}

KEPT_APART void FOR_TYPE(copy_parts)(const DerivedType *type, char *object) {
  FOR_EACH_COMPONENT (component, type, 0) {
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    Descriptor *array = (Descriptor *)field;
    if (component->genre == ALLOCATABLE_COMPONENT && array->base) {
      const DerivedType *dynamic = dynamic_type(array, component);
      Index count = allocated_elements(array, component);
      char *own = allocate_or_stop(count * array->element_bytes);
      __builtin_memcpy(own, array->base, count * array->element_bytes);
      array->base = own;
      if (dynamic && !dynamic->needs_no_destruction)
        FOR_EACH_PART (part, own, count, dynamic) FOR_TYPE(copy_parts)(dynamic, part);
    } else if (component->genre == DATA_COMPONENT && inner && !inner->needs_no_destruction) {
      FOR_EACH_PART (part, field, component_elements(component), inner) FOR_TYPE(copy_parts)(inner, part);
    }
  }
}

SPECIALISED void free_allocatable(Descriptor *array, const Component *component) {
  if (!array->base) return;
  const DerivedType *dynamic = dynamic_type(array, component);
  if (dynamic && !dynamic->needs_no_destruction)
    FOR_EACH_PART (part, array->base, allocated_elements(array, component), dynamic) FOR_TYPE(free_parts)(dynamic, part);
  free(array->base);
  array->base = NULL;
}

KEPT_APART void FOR_TYPE(free_parts)(const DerivedType *type, char *object) {
  FOR_EACH_COMPONENT (component, type, 0) {
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    if (component->genre == ALLOCATABLE_COMPONENT) free_allocatable((Descriptor *)field, component);
    else if (component->genre == DATA_COMPONENT && inner && !inner->needs_no_destruction)
      FOR_EACH_PART (part, field, component_elements(component), inner) FOR_TYPE(free_parts)(inner, part);
  }
}

// Its procedure is null if the type has none.
SPECIALISED Special special(const DerivedType *type, int purpose, int or_else) {
  Special found = {0};
  UNROLLED for (Index s = 0; s < type->special_count; s++)
    if (type->specials[s].purpose == purpose || (type->specials[s].purpose == or_else && !found.procedure))
      found = type->specials[s];
  return found;
}

// The descriptor of a scalar.
typedef struct {
  char *base;
  size_t bytes;
  int version;
  unsigned char rank, type, attribute, flags;
  const DerivedType *derived_type;
  int64_t no_length;
} Boxed;

SPECIALISED void *argument(Special special, int number, Boxed *box, const DerivedType *type, char *object) {
  *box = (Boxed){object, type->bytes, DESCRIPTOR_VERSION, 0, DERIVED, POINTER, HAS_ADDENDUM, type, 0};
  return special.takes_descriptors >> number & 1 ? (void *)box : object;
}

// Which of an object's own final procedures apply.
typedef enum { AS_SCALAR, AS_ELEMENT, AS_FINISHED } Standing;

KEPT_APART void FOR_TYPE(finalize_object)(const DerivedType *type, char *object, Standing standing) {
  Special final = special(type, SCALAR_FINAL, ANY_RANK_FINAL), elemental = special(type, ELEMENTAL_FINAL, 0);
  Boxed box;
  if (standing == AS_SCALAR && final.procedure)
    ((void (*)(void *))final.procedure)(argument(final, 0, &box, type, object));
  else if (standing != AS_FINISHED && elemental.procedure)
    ((void (*)(void *))elemental.procedure)(argument(elemental, 0, &box, type, object));
  FOR_EACH_COMPONENT (component, type, type->has_parent) {
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    Descriptor *array = (Descriptor *)field;
    if (component->genre == ALLOCATABLE_COMPONENT && array->base) {
      finalize_elements(array, dynamic_type(array, component));
    } else if (component->genre == DATA_COMPONENT && inner && !inner->needs_no_finalization) {
      bool has_own = component->rank && special(inner, SCALAR_FINAL + component->rank, ANY_RANK_FINAL).procedure;
      __adjoin_refuse_if(has_own, "a Fortran component of fixed shape has a final procedure for whole arrays");
      FOR_EACH_PART (part, field, component_elements(component), inner)
        FOR_TYPE(finalize_object)(inner, part, component->rank ? AS_ELEMENT : AS_SCALAR);
    }
  }
  const DerivedType *parent = type->has_parent ? type->components[0].derived_type : NULL;
  if (parent && !parent->needs_no_finalization)
    FOR_TYPE(finalize_object)(parent, object, standing == AS_SCALAR ? AS_SCALAR : AS_ELEMENT);
}

KEPT_APART void FOR_TYPE(finalize)(const DerivedType *type, const Descriptor *array) {
  Special whole = special(type, SCALAR_FINAL + array->rank, ANY_RANK_FINAL);
  bool is_whole = array->rank && whole.procedure;
  if (is_whole) ((void (*)(const void *))whole.procedure)(whole.takes_descriptors & 1 ? (void *)array : array->base);
  for (Index i = 0, count = element_count(array); i < count; i++)
    FOR_TYPE(finalize_object)(type, element(array, i), is_whole ? AS_FINISHED : array->rank ? AS_ELEMENT : AS_SCALAR);
}

SPECIALISED void assign_part(const DerivedType *type, char *to, char *from, bool is_scalar) {
  Special defined = special(type, is_scalar ? SCALAR_ASSIGNMENT : ELEMENTAL_ASSIGNMENT, ELEMENTAL_ASSIGNMENT);
  Boxed left, right;
  if (!defined.procedure) return FOR_TYPE(assign_parts)(type, to, from);
  ((void (*)(void *, void *))defined.procedure)(argument(defined, 0, &left, type, to),
                                                argument(defined, 1, &right, type, from));
}

KEPT_APART void FOR_TYPE(assign_parts)(const DerivedType *type, char *to, char *from) {
  UNROLLED for (Index p = 0; p < type->procedure_pointer_count; p++)
    *(void **)(to + type->procedure_pointers[p].offset) = *(void **)(from + type->procedure_pointers[p].offset);
  FOR_EACH_COMPONENT (component, type, 0) {
    const DerivedType *inner = component->derived_type;
    char *field = to + component->offset, *given = from + component->offset;
    Descriptor *array = (Descriptor *)field;
    if (component->genre == DATA_COMPONENT && inner) {
      FOR_EACH_PART (part, field, component_elements(component), inner)
        assign_part(inner, part, given + (part - field), !component->rank);
      continue;
    }
    if (component->genre == ALLOCATABLE_COMPONENT) free_allocatable(array, component);
    __builtin_memcpy(field, given, component_bytes(component));
    if (component->genre != ALLOCATABLE_COMPONENT || !array->base) continue;
    const DerivedType *dynamic = dynamic_type(array, component);
    Index count = allocated_elements(array, component);
    char *values = array->base, *own = array->base = allocate_or_stop(count * array->element_bytes);
    if (!dynamic) __builtin_memcpy(own, values, count * array->element_bytes);
    else
      for (Index i = 0; i < count; i++) {
        FOR_TYPE(initialize)(dynamic, own + i * dynamic->bytes);
        assign_part(dynamic, own + i * dynamic->bytes, values + i * dynamic->bytes, !component->rank);
      }
  }
}

void FORTRAN(Initialize)(const Descriptor *variable, POSITION) { initialize_elements(variable, derived_type(variable)); }

// A private copy for OpenMP, whose values are undefined and may as well be the original's.
void FORTRAN(InitializeClone)(const Descriptor *clone, const Descriptor *original, POSITION) {
  const DerivedType *type = derived_type(original);
  for (Index i = 0, count = element_count(clone); i < count; i++) copy_element(clone, i, original, i);
  copy_parts_of_elements(clone, type);
}

void FORTRAN(Finalize)(const Descriptor *variable, POSITION) { finalize_elements(variable, derived_type(variable)); }

void FORTRAN(DestroyWithoutFinalization)(const Descriptor *variable) {
  if (variable->base) free_parts_of_elements(variable, derived_type(variable));
}

void FORTRAN(Destroy)(const Descriptor *variable) {
  const DerivedType *type = derived_type(variable);
  if (!variable->base) return;
  finalize_elements(variable, type);
  free_parts_of_elements(variable, type);
}
