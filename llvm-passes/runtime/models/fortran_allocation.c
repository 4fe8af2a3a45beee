// flang's runtime: the lives of allocatables and pointers.
#include "fortran_type.h"
#include "rule.h"

// The STAT= values of ISO_Fortran_binding.h. ERRMSG= is left as it was.
enum { SUCCESS = 0, NOT_ALLOCATED = 11, ALREADY_ALLOCATED = 12, OUT_OF_MEMORY = 19 };
#define STATUS bool has_status, UNUSED const Descriptor *message, POSITION

// The real DEALLOCATE of a pointer wants the complement of the address after the target. A rule writes that, so that
// the array does not seem to hold a pointer. It is never active, so its sweeps are never called.
ROLES(fortran_seal, "plain plain; repeatable")
void RULED(fortran_seal)(char *target, size_t bytes) { *(uintptr_t *)(target + bytes) = ~(uintptr_t)target; }
void TANGENT(fortran_seal)(void) {}
void AUGMENTED(fortran_seal)(void) {}
void REVERSE(fortran_seal)(void) {}

SPECIALISED int fail(int status, bool has_status, const char *cause) {
  if (!has_status) stop(cause);
  return status;
}

SPECIALISED int allocate(Descriptor *array, const Descriptor *source, bool has_status) {
  const DerivedType *type = !source || source->type == DERIVED ? derived_type(array) : NULL;
  bool is_allocatable = array->attribute == ALLOCATABLE;
  if (is_allocatable && array->base)
    return fail(ALREADY_ALLOCATED, has_status, "ALLOCATE of a Fortran array that is already allocated");
  size_t word = sizeof(uintptr_t), bytes = (lay_out(array) + word - 1) / word * word;
  array->base = malloc(bytes + word);
  if (!array->base) return fail(OUT_OF_MEMORY, has_status, "out of memory");
  if (!is_allocatable) CALL_RULED(fortran_seal)(array->base, bytes);
  if (!source) {
    initialize_elements(array, type);
    return SUCCESS;
  }
  for (Index i = 0, count = element_count(array); i < count; i++) copy_value(element(array, i), array->element_bytes, source, i);
  copy_parts_of_elements(array, type);
  return SUCCESS;
}

SPECIALISED int deallocate(Descriptor *array, bool has_status, bool finalizes) {
  const DerivedType *type = derived_type(array);
  if (!array->base) return fail(NOT_ALLOCATED, has_status, "DEALLOCATE of a Fortran array that is not allocated");
  if (finalizes) finalize_elements(array, type);
  free_parts_of_elements(array, type);
  free(array->base);
  array->base = NULL;
  return SUCCESS;
}

// Null stands for `class(*)`.
SPECIALISED void set_type(Descriptor *array, const DerivedType *type) {
  array->type = type ? DERIVED : ANY_TYPE;
  if (type) array->element_bytes = type->bytes;
  if (array->flags & HAS_ADDENDUM) *derived_type_slot(array) = type;
}

SPECIALISED int deallocate_class(Descriptor *array, const DerivedType *declared_type, bool has_status) {
  int status = deallocate(array, has_status, true);
  if (status == SUCCESS) set_type(array, declared_type);
  return status;
}

SPECIALISED void describe(Descriptor *array, int rank, unsigned char attribute) {
  array->base = NULL;
  array->version = DESCRIPTOR_VERSION;
  array->rank = rank;
  array->attribute = attribute;
}

SPECIALISED void describe_derived(Descriptor *array, const DerivedType *type, int rank, unsigned char attribute) {
  describe(array, rank, attribute);
  array->flags = HAS_ADDENDUM;
  set_type(array, type);
}

SPECIALISED void describe_intrinsic(Descriptor *array, int category, int kind, int rank, unsigned char attribute) {
  describe(array, rank, attribute);
  array->type = type_code(category, kind);
  array->element_bytes = bytes_of_kind(category, kind);
}

SPECIALISED void describe_text(Descriptor *array, Index length, int kind, int rank, unsigned char attribute) {
  describe_intrinsic(array, OF_CHARACTER, kind, rank, attribute);
  array->element_bytes = length > 0 ? length * kind : 0;
}

SPECIALISED void apply_mold(Descriptor *array, const Descriptor *mold) {
  if (is_character(array) || array->flags & HAS_ADDENDUM) copy_dynamic_type(array, mold);
  copy_bounds(array, mold);
}

SPECIALISED void set_bounds_along(Descriptor *array, int along, Index lower, Index upper) {
  FOR_EACH_DIMENSION (d, array)
    if (d == along) set_bounds(array, d, lower, upper - lower + 1);
}

// An allocated array keeps its bounds, since the ALLOCATE that follows fails.
void FORTRAN(AllocatableSetBounds)(Descriptor *array, int along, Index lower, Index upper) {
  if (!array->base) set_bounds_along(array, along, lower, upper);
}

void FORTRAN(AllocatableApplyMold)(Descriptor *array, const Descriptor *mold, UNUSED int rank) {
  if (!array->base) apply_mold(array, mold);
}

int FORTRAN(AllocatableAllocate)(Descriptor *array, UNUSED void *stream, STATUS, UNUSED void *device_copy) {
  return allocate(array, NULL, has_status);
}

int FORTRAN(AllocatableAllocateSource)(Descriptor *array, const Descriptor *source, STATUS) {
  return allocate(array, source, has_status);
}

int FORTRAN(AllocatableDeallocate)(Descriptor *array, STATUS) { return deallocate(array, has_status, true); }
void FORTRAN(AllocatableDeallocateNoFinal)(Descriptor *array, POSITION) { deallocate(array, false, false); }

int FORTRAN(AllocatableDeallocatePolymorphic)(Descriptor *array, const DerivedType *declared_type, STATUS) {
  return deallocate_class(array, declared_type, has_status);
}

void FORTRAN(AllocatableInitDerivedForAllocate)(Descriptor *array, const DerivedType *type, int rank, UNUSED int corank) {
  if (!array->base) describe_derived(array, type, rank, ALLOCATABLE);
}

void FORTRAN(AllocatableInitIntrinsicForAllocate)(Descriptor *array, int category, int kind, int rank, UNUSED int corank) {
  if (!array->base) describe_intrinsic(array, category, kind, rank, ALLOCATABLE);
}

void FORTRAN(AllocatableInitCharacterForAllocate)(Descriptor *array, Index length, int kind, int rank, UNUSED int corank) {
  if (!array->base) describe_text(array, length, kind, rank, ALLOCATABLE);
}

// Makes `to` describe the elements of `from`.
SPECIALISED void point_at(Descriptor *to, const Descriptor *from) {
  copy_dynamic_type(to, from);
  copy_layout(to, from);
}

int FORTRAN(MoveAlloc)(Descriptor *to, Descriptor *from, const DerivedType *declared_type, STATUS) {
  if (to->base && to->base == from->base) stop("MOVE_ALLOC of a Fortran variable to itself");
  if (to->base) deallocate(to, has_status, true);
  if (!from->base) return SUCCESS;
  point_at(to, from);
  from->base = NULL;
  if (declared_type) set_type(from, declared_type);
  return SUCCESS;
}

void FORTRAN(PointerSetBounds)(Descriptor *pointer, int along, Index lower, Index upper) {
  set_bounds_along(pointer, along, lower, upper);
}

void FORTRAN(PointerApplyMold)(Descriptor *pointer, const Descriptor *mold, UNUSED int rank) {
  apply_mold(pointer, mold);
}

int FORTRAN(PointerAllocate)(Descriptor *pointer, STATUS, UNUSED void *device_copy) {
  return allocate(pointer, NULL, has_status);
}

int FORTRAN(PointerAllocateSource)(Descriptor *pointer, const Descriptor *source, STATUS) {
  return allocate(pointer, source, has_status);
}

int FORTRAN(PointerDeallocate)(Descriptor *pointer, STATUS) { return deallocate(pointer, has_status, true); }

int FORTRAN(PointerDeallocatePolymorphic)(Descriptor *pointer, const DerivedType *declared_type, STATUS) {
  return deallocate_class(pointer, declared_type, has_status);
}

void FORTRAN(PointerNullifyDerived)(Descriptor *pointer, const DerivedType *type, int rank, UNUSED int corank) {
  describe_derived(pointer, type, rank, POINTER);
}

void FORTRAN(PointerNullifyIntrinsic)(Descriptor *pointer, int category, int kind, int rank, UNUSED int corank) {
  describe_intrinsic(pointer, category, kind, rank, POINTER);
}

void FORTRAN(PointerNullifyCharacter)(Descriptor *pointer, Index length, int kind, int rank, UNUSED int corank) {
  describe_text(pointer, length, kind, rank, POINTER);
}

void FORTRAN(PointerAssociateScalar)(Descriptor *pointer, void *target) { pointer->base = target; }

void FORTRAN(PointerAssociateLowerBounds)(Descriptor *pointer, const Descriptor *target, const Descriptor *bounds) {
  point_at(pointer, target);
  FOR_EACH_DIMENSION (d, target) set_bounds(pointer, d, integer_element(bounds, d), target->dimension[d].extent);
}

// `bounds` has a lower and an upper one for each dimension.
SPECIALISED void remap(Descriptor *pointer, const Descriptor *target, const Descriptor *bounds) {
  Index stride = target->dimension[0].byte_stride;
  pointer->base = target->base;
  FOR_EACH_DIMENSION (d, pointer) {
    set_bounds_along(pointer, d, integer_element(bounds, 2 * d), integer_element(bounds, 2 * d + 1));
    pointer->dimension[d].byte_stride = stride;
    stride *= pointer->dimension[d].extent;
  }
}

void FORTRAN(PointerAssociateRemapping)(Descriptor *pointer, const Descriptor *target, const Descriptor *bounds, POSITION) {
  copy_dynamic_type(pointer, target);
  remap(pointer, target, bounds);
}

void FORTRAN(PointerAssociateRemappingMonomorphic)(Descriptor *pointer, const Descriptor *target,
                                                   const Descriptor *bounds, POSITION) {
  remap(pointer, target, bounds);
}

void FORTRAN(PointerAssociate)(Descriptor *pointer, const Descriptor *target) { point_at(pointer, target); }

bool FORTRAN(PointerIsAssociatedWith)(const Descriptor *pointer, const Descriptor *target) {
  if (!target) return pointer->base != NULL;
  if (!target->base || pointer->base != target->base || pointer->rank != target->rank) return false;
  bool same = pointer->element_bytes == target->element_bytes && element_count(target) > 0;
  FOR_EACH_DIMENSION (d, pointer) {
    const Dimension *ours = &pointer->dimension[d], *theirs = &target->dimension[d];
    same &= ours->extent == theirs->extent && (ours->extent == 1 || ours->byte_stride == theirs->byte_stride);
  }
  return same;
}
