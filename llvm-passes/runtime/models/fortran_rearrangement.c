// flang's runtime: the intrinsics that move elements and compute nothing. Compiled code passes each an
// unallocated result of the right type and rank.
#include "fortran_type.h"

SPECIALISED void allocate_result(Descriptor *result, const Descriptor *source) {
  result->element_bytes = source->element_bytes;
  if (result->flags & HAS_ADDENDUM) copy_dynamic_type(result, source);
  allocate_elements(result);
}

// The result's type is more often one that the optimiser can see.
SPECIALISED void finish(const Descriptor *result) { copy_parts_of_elements(result, derived_type(result)); }

SPECIALISED void copy_shape(Descriptor *result, const Descriptor *source) {
  FOR_EACH_DIMENSION (d, source) set_bounds(result, d, 1, source->dimension[d].extent);
}

void FORTRAN(Transpose)(Descriptor *result, const Descriptor *matrix, POSITION) {
  Index rows = matrix->dimension[0].extent, columns = matrix->dimension[1].extent;
  set_bounds(result, 0, 1, columns);
  set_bounds(result, 1, 1, rows);
  allocate_result(result, matrix);
  for (Index i = 0; i < rows; i++)
    for (Index j = 0; j < columns; j++) copy_element(result, j + i * columns, matrix, i + j * rows);
  finish(result);
}

// The place in `result` of its element number `n`, when subscripts vary in the given order.
static Index permuted_place(const Descriptor *result, const Descriptor *order, Index n) {
  Index place = 0;
  for (int d = 0; d < result->rank; d++) {
    int along = integer_element(order, d) - 1;
    Index extent = extent_along(result, along);
    place += n % extent * place_stride(result, along);
    n /= extent;
  }
  return place;
}

void FORTRAN(Reshape)(Descriptor *result, const Descriptor *source, const Descriptor *shape, const Descriptor *pad,
                      const Descriptor *order, POSITION) {
  FOR_EACH_DIMENSION (d, result) set_bounds(result, d, 1, integer_element(shape, d));
  allocate_result(result, source);
  Index count = element_count(result), available = element_count(source), padding = pad ? element_count(pad) : 0;
  if (count > available && !padding) stop("RESHAPE has too few elements and no PAD=");
  for (Index n = 0; n < count; n++) {
    Index place = order ? permuted_place(result, order, n) : n;
    if (pad && n >= available) copy_element(result, place, pad, (n - available) % padding);
    else copy_element(result, place, source, n);
  }
  finish(result);
}

void FORTRAN(Spread)(Descriptor *result, const Descriptor *source, int dim, int64_t copies, POSITION) {
  int along = dim - 1;
  FOR_EACH_DIMENSION (d, result) set_bounds(result, d, 1, d == along ? copies : extent_along(source, d - (d > along)));
  allocate_result(result, source);
  Index stride = place_stride(source, along);
  for (Index i = 0, count = element_count(result); i < count; i++)
    copy_element(result, i, source, i % stride + i / (stride * copies) * stride);
  finish(result);
}

// CSHIFT and EOSHIFT. Each line along `along` moves by its element of `shifts`, or by `shift` if that is null.
SPECIALISED void shift_lines(Descriptor *result, const Descriptor *source, int along, const Descriptor *shifts,
                             Index shift, bool circular, const Descriptor *boundary) {
  copy_shape(result, source);
  allocate_result(result, source);
  Index stride = place_stride(source, along), extent = extent_along(source, along);
  for (Index i = 0, count = element_count(source); i < count; i++) {
    Index line = i % stride + i / (stride * extent) * stride, to = i / stride % extent;
    Index from = to + (shifts ? integer_element(shifts, line) : shift);
    if (circular) from = (from % extent + extent) % extent;
    if (circular || (from >= 0 && from < extent)) copy_element(result, i, source, i + (from - to) * stride);
    else if (boundary) copy_element(result, i, boundary, line);
    else if (source->type == CHARACTER) __builtin_memset(element(result, i), ' ', source->element_bytes);
    else __builtin_memset(element(result, i), 0, source->element_bytes);
  }
  finish(result);
}

void FORTRAN(Cshift)(Descriptor *result, const Descriptor *source, const Descriptor *shifts, int dim, POSITION) {
  shift_lines(result, source, dim - 1, shifts, 0, true, NULL);
}

void FORTRAN(CshiftVector)(Descriptor *result, const Descriptor *source, int64_t shift, POSITION) {
  shift_lines(result, source, 0, NULL, shift, true, NULL);
}

void FORTRAN(Eoshift)(Descriptor *result, const Descriptor *source, const Descriptor *shifts,
                      const Descriptor *boundary, int dim, POSITION) {
  shift_lines(result, source, dim - 1, shifts, 0, false, boundary);
}

void FORTRAN(EoshiftVector)(Descriptor *result, const Descriptor *source, int64_t shift, const Descriptor *boundary,
                            POSITION) {
  shift_lines(result, source, 0, NULL, shift, false, boundary);
}

// TRANSFER to an array of `count` elements, or to a scalar. Bytes past the source's end are left as they come.
SPECIALISED void transfer(Descriptor *result, const Descriptor *source, const Descriptor *mold, Index count) {
  FOR_EACH_DIMENSION (d, result) set_bounds(result, d, 1, count);
  allocate_result(result, mold);
  size_t room = element_count(result) * result->element_bytes, step = source->element_bytes;
  size_t given = element_count(source), whole = step && room / step < given ? room / step : given;
  for (size_t i = 0; i < whole; i++) copy_bytes(result->base + i * step, element(source, i), step, source->type);
  if (result->element_bytes % (step | !step) && whole < given)
    __builtin_memcpy(result->base + whole * step, element(source, whole), room - whole * step);
}

void FORTRAN(Transfer)(Descriptor *result, const Descriptor *source, const Descriptor *mold, POSITION) {
  size_t bytes = element_count(source) * source->element_bytes, each = mold->element_bytes;
  transfer(result, source, mold, each ? (bytes + each - 1) / each : 0);
}

void FORTRAN(TransferSize)(Descriptor *result, const Descriptor *source, const Descriptor *mold, POSITION, int64_t size) {
  transfer(result, source, mold, size);
}

void FORTRAN(Pack)(Descriptor *result, const Descriptor *source, const Descriptor *mask, const Descriptor *vector,
                   POSITION) {
  Index count = element_count(source), selected = 0, filled = 0;
  for (Index i = 0; i < count; i++) selected += is_selected(mask, i);
  Index length = vector ? vector->dimension[0].extent : selected;
  if (length < selected) stop("PACK has a VECTOR= that is too short");
  set_bounds(result, 0, 1, length);
  allocate_result(result, source);
  for (Index i = 0; i < count; i++)
    if (is_selected(mask, i)) copy_element(result, filled++, source, i);
  if (vector)
    for (; filled < length; filled++) copy_element(result, filled, vector, filled);
  finish(result);
}

void FORTRAN(Unpack)(Descriptor *result, const Descriptor *vector, const Descriptor *mask, const Descriptor *field,
                     POSITION) {
  copy_shape(result, mask);
  allocate_result(result, vector);
  for (Index i = 0, taken = 0, count = element_count(mask); i < count; i++) {
    if (!is_selected(mask, i)) copy_element(result, i, field, i);
    else if (taken < vector->dimension[0].extent) copy_element(result, i, vector, taken++);
    else stop("UNPACK has a VECTOR= that is too short");
  }
  finish(result);
}
