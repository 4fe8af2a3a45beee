// flang's tables for a derived type, as its module __fortran_type_info lays them out, and what is done with them.
#pragma once
#include "fortran_descriptor.h"

// Arrays of char stand for fields that no model reads.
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

// A final procedure or a defined assignment.
typedef struct {
  unsigned char purpose;
  // A bit for each argument.
  unsigned char takes_descriptors;
  void *procedure;
} Special;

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
  char rest_of_procedure_pointer_descriptor[24];
  const Special *specials;
  char special_descriptor[24];
  Index special_count;
  char rest_of_special_descriptor[28];
  bool has_parent, needs_no_initialization, needs_no_destruction, needs_no_finalization, has_no_defined_assignment;
};
_Static_assert(sizeof(void *) < 8 || (sizeof(Component) == 256 && sizeof(DerivedType) == 440), "the layout of flang 22");

enum { OF_INTEGER, OF_UNSIGNED, OF_REAL, OF_COMPLEX, OF_CHARACTER, OF_LOGICAL, OF_DERIVED };

SPECIALISED size_t bytes_of_kind(int category, int kind) {
  return (kind == 10 ? 16 : kind == 3 ? 2 : kind) * (category == OF_COMPLEX ? 2 : 1);
}

// The codes of ISO_Fortran_binding.h.
SPECIALISED signed char type_code(int category, int kind) {
  enum { LOGICAL2 = 13, HALF = 25, REAL10 = 29, REAL16 = 31, LOGICAL1 = 39, CHARACTER2 = 43, UNSIGNED1 = 45 };
  int doublings = __builtin_ctz(kind | 16);
  int real = kind == 10 ? REAL10 : kind == 16 ? REAL16 : kind == 8 ? REAL8 : HALF + kind - 2;
  switch (category) {
    case OF_INTEGER: return INTEGER1 + doublings;
    case OF_UNSIGNED: return UNSIGNED1 + doublings;
    case OF_REAL: return real;
    case OF_COMPLEX: return real + COMPLEX4 - REAL4;
    case OF_CHARACTER: return kind == 1 ? CHARACTER : CHARACTER2 + doublings - 1;
    case OF_LOGICAL: return kind == 1 ? LOGICAL1 : LOGICAL2 + doublings - 1;
    default: return ANY_TYPE;
  }
}

// These walk a type's table. The engine makes a copy of each for each type, which the optimiser turns into straight
// code. Where the type is not a constant, the analysis sees all the copies, so arrays of plain numbers must not reach one.
#define FOR_TYPE(name) MODEL(for_table_fortran_##name)

void FOR_TYPE(initialize)(const DerivedType *type, char *object);
// After a copy of its bytes, gives an object allocatable parts of its own.
void FOR_TYPE(copy_parts)(const DerivedType *type, char *object);
void FOR_TYPE(free_parts)(const DerivedType *type, char *object);
// Calls the final procedures of an array or a scalar, and those of its parts.
void FOR_TYPE(finalize)(const DerivedType *type, const Descriptor *array);
// Component by component, with their defined assignments. Neither side is finalised.
void FOR_TYPE(assign_parts)(const DerivedType *type, char *to, char *from);

#define FOR_EACH_OBJECT(array, routine, type) \
  for (Index place = 0, count = element_count(array); place < count; place++) FOR_TYPE(routine)(type, element(array, place))

// Each takes null for a type that is not derived.
SPECIALISED void initialize_elements(const Descriptor *array, const DerivedType *type) {
  if (type && !type->needs_no_initialization) FOR_EACH_OBJECT(array, initialize, type);
}

SPECIALISED void copy_parts_of_elements(const Descriptor *array, const DerivedType *type) {
  if (type && !type->needs_no_destruction) FOR_EACH_OBJECT(array, copy_parts, type);
}

SPECIALISED void free_parts_of_elements(const Descriptor *array, const DerivedType *type) {
  if (type && !type->needs_no_destruction) FOR_EACH_OBJECT(array, free_parts, type);
}

SPECIALISED void finalize_elements(const Descriptor *array, const DerivedType *type) {
  if (type && !type->needs_no_finalization) FOR_TYPE(finalize)(type, array);
}
