// flang's runtime: the lives of allocatables and pointers.
#include "fortran_descriptor.h"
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
  bool is_allocatable = array->attribute == ALLOCATABLE;
  if (is_allocatable && array->base)
    return fail(ALREADY_ALLOCATED, has_status, "ALLOCATE of a Fortran array that is already allocated");
  require_plain_elements(array);
  const DerivedType *type = derived_type(array);
  if (!source && type && !type->needs_no_initialization)
    stop("ALLOCATE of a Fortran derived type with default initialization needs SOURCE=");
  if (source && source->element_bytes != array->element_bytes)
    stop("ALLOCATE with a SOURCE= of another length or dynamic type is not supported");

  size_t word = sizeof(uintptr_t), bytes = (lay_out(array) + word - 1) / word * word;
  array->base = malloc(bytes + word);
  if (!array->base) return fail(OUT_OF_MEMORY, has_status, "out of memory");
  if (!is_allocatable) CALL_RULED(fortran_seal)(array->base, bytes);
  if (source)
    for (Index i = 0, count = element_count(array); i < count; i++) copy_element(array, i, source, i);
  return SUCCESS;
}

SPECIALISED int deallocate(Descriptor *array, bool has_status) {
  if (!array->base) return fail(NOT_ALLOCATED, has_status, "DEALLOCATE of a Fortran array that is not allocated");
  require_plain_elements(array);
  free(array->base);
  array->base = NULL;
  return SUCCESS;
}

SPECIALISED void copy_dynamic_type(Descriptor *to, const Descriptor *from) {
  to->element_bytes = from->element_bytes;
  to->type = from->type;
  if (from->type == DERIVED && to->flags & HAS_ADDENDUM) *derived_type_slot(to) = derived_type(from);
}

SPECIALISED void apply_mold(Descriptor *array, const Descriptor *mold) {
  if (array->type == CHARACTER || array->type == DERIVED) copy_dynamic_type(array, mold);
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

int FORTRAN(AllocatableDeallocate)(Descriptor *array, STATUS) { return deallocate(array, has_status); }

// Makes `to` describe the elements of `from`.
SPECIALISED void point_at(Descriptor *to, const Descriptor *from) {
  require_modelled_rank(from);
  to->base = from->base;
  copy_dynamic_type(to, from);
  copy_bounds(to, from);
  FOR_EACH_DIMENSION (d, from) to->dimension[d].byte_stride = from->dimension[d].byte_stride;
}

int FORTRAN(MoveAlloc)(Descriptor *to, Descriptor *from, const DerivedType *declared_type, STATUS) {
  if (declared_type) stop("MOVE_ALLOC of a polymorphic Fortran variable is not supported");
  if (to->base && to->base == from->base) stop("MOVE_ALLOC of a Fortran variable to itself");
  if (to->base) deallocate(to, has_status);
  if (from->base) point_at(to, from);
  from->base = NULL;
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

int FORTRAN(PointerDeallocate)(Descriptor *pointer, STATUS) { return deallocate(pointer, has_status); }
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
