// flang's runtime: the start and the end of a variable whose type has allocatable or initialised components.
//
// Walking the type's table hides the layout of the variable from the memory analysis. So only these entry
// points do it, which arrays of plain numbers never reach.
#include "fortran_descriptor.h"

enum { DATA_COMPONENT = 1, POINTER_COMPONENT, ALLOCATABLE_COMPONENT };
enum { OF_INTEGER, OF_UNSIGNED, OF_REAL, OF_COMPLEX, OF_CHARACTER, OF_LOGICAL, OF_DERIVED };
enum { EXPLICIT_VALUE = 2 };
enum { LOGICAL1 = 39, LOGICAL4 = 14 };

static Index component_elements(const Component *component) {
  Index count = 1;
  for (int d = 0; d < component->rank; d++) {
    Index extent = component->bounds[2 * d + 1].value - component->bounds[2 * d].value + 1;
    count *= extent > 0 ? extent : 0;
  }
  return count;
}

static size_t component_element_bytes(const Component *component) {
  size_t bytes = component->kind == 10 ? 16 : component->kind == 3 ? 2 : component->kind;
  switch (component->category) {
    case OF_COMPLEX: return 2 * bytes;
    case OF_CHARACTER:
      return component->character_length.genre == EXPLICIT_VALUE ? bytes * component->character_length.value : 0;
    case OF_DERIVED: return component->derived_type ? component->derived_type->bytes : 0;
    default: return bytes;
  }
}

static signed char component_type_code(const Component *component) {
  int category = component->category, kind = component->kind;
  if (category == OF_DERIVED && component->derived_type) return DERIVED;
  if (category == OF_CHARACTER && kind == 1) return CHARACTER;
  if (category == OF_LOGICAL && (kind == 1 || kind == 4)) return kind == 1 ? LOGICAL1 : LOGICAL4;
  if (category == OF_INTEGER && kind <= 8)
    return kind == 1 ? INTEGER1 : kind == 2 ? INTEGER2 : kind == 4 ? INTEGER4 : INTEGER8;
  if (category == OF_REAL && (kind == 4 || kind == 8)) return kind == 4 ? REAL4 : REAL8;
  if (category == OF_COMPLEX && (kind == 4 || kind == 8)) return kind == 4 ? COMPLEX4 : COMPLEX8;
  stop("a Fortran allocatable or pointer component of this type and kind is not supported");
}

static void describe_as_unallocated(Descriptor *array, const Component *component) {
  array->base = NULL;
  array->element_bytes = component_element_bytes(component);
  array->version = DESCRIPTOR_VERSION;
  array->rank = component->rank;
  array->type = component_type_code(component);
  array->attribute = component->genre == POINTER_COMPONENT ? POINTER : ALLOCATABLE;
  array->flags = array->type == DERIVED ? HAS_ADDENDUM : 0;
  for (int d = 0; d < array->rank; d++) array->dimension[d] = (Dimension){1, 0, 0};
  if (array->flags) *derived_type_slot(array) = component->derived_type;
}

static void initialize(char *object, const DerivedType *type) {
  for (Index p = 0; p < type->procedure_pointer_count; p++)
    *(void **)(object + type->procedure_pointers[p].offset) = type->procedure_pointers[p].initial_target;
  for (Index c = 0; c < type->component_count; c++) {
    const Component *component = &type->components[c];
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    if (component->genre > ALLOCATABLE_COMPONENT) {
      stop("Fortran derived types with length parameters are not supported");
    } else if (component->genre != DATA_COMPONENT) {
      describe_as_unallocated((Descriptor *)field, component);
      if (component->initial_value)
        __builtin_memcpy(field, component->initial_value, sizeof(Descriptor) + component->rank * sizeof(Dimension));
    } else if (component->initial_value) {
      __builtin_memcpy(field, component->initial_value,
                       component_elements(component) * component_element_bytes(component));
    } else if (inner && !inner->needs_no_initialization) {
      for (Index i = 0, count = component_elements(component); i < count; i++)
        initialize(field + i * inner->bytes, inner);
    }
  }
}

void FORTRAN(Initialize)(const Descriptor *variable, POSITION) {
  const DerivedType *type = derived_type(variable);
  if (!type || type->needs_no_initialization) return;
  for (Index i = 0, count = element_count(variable); i < count; i++) initialize(element(variable, i), type);
}

static void free_components(char *object, const DerivedType *type) {
  for (Index c = 0; c < type->component_count; c++) {
    const Component *component = &type->components[c];
    const DerivedType *inner = component->derived_type;
    char *field = object + component->offset;
    if (component->genre == ALLOCATABLE_COMPONENT) {
      Descriptor *array = (Descriptor *)field;
      if (!array->base) continue;
      require_plain_elements(array);
      free(array->base);
      array->base = NULL;
    } else if (component->genre == DATA_COMPONENT && inner && !inner->needs_no_destruction) {
      for (Index i = 0, count = component_elements(component); i < count; i++)
        free_components(field + i * inner->bytes, inner);
    }
  }
}

void FORTRAN(DestroyWithoutFinalization)(const Descriptor *variable) {
  const DerivedType *type = derived_type(variable);
  if (!variable->base || !type || type->needs_no_destruction) return;
  for (Index i = 0, count = element_count(variable); i < count; i++) free_components(element(variable, i), type);
}

void FORTRAN(Destroy)(const Descriptor *variable) {
  const DerivedType *type = derived_type(variable);
  if (type && !type->needs_no_finalization) stop("Fortran final procedures are not supported");
  FORTRAN(DestroyWithoutFinalization)(variable);
}
