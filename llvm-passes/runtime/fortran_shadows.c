// Tests that a Fortran array's shadow is laid out as the array is. `src/known/requests/descriptors.rs` says where they are.
#include "models/fortran_descriptor.h"
#include "tape.h"

typedef enum Place : size_t { ITSELF, COMPONENT, COMPONENT_BEHIND } Place;

// These are the codes of the real and the complex types.
enum { FIRST_OF_FLOATS = 25, LAST_OF_FLOATS = 38 };

static bool is_descriptor(const Descriptor *array) { return array->version == DESCRIPTOR_VERSION; }

// Null if none is there.
static Descriptor *descriptor_at(char *argument, Place place, size_t offset) {
  if (argument && place == COMPONENT_BEHIND) {
    const Descriptor *holder = (Descriptor *)argument;
    argument = is_descriptor(holder) && !holder->rank ? holder->base : NULL;
  }
  return argument && is_descriptor((Descriptor *)(argument + offset)) ? (Descriptor *)(argument + offset) : NULL;
}

static _Noreturn void reject(const char *format, NativeSize number) {
  char message[256];
  snprintf(message, sizeof message, format, number);
  __adjoin_stop(message);
}

static void compare(const Descriptor *array, const Descriptor *shadow, size_t number) {
  bool has_floats = array->type == DERIVED || (array->type >= FIRST_OF_FLOATS && array->type <= LAST_OF_FLOATS);
  if (!has_floats || !array->base || !shadow->base) return;
  if (array->rank != shadow->rank || array->element_bytes != shadow->element_bytes)
    reject("the shadow of Fortran argument %zu, or of a component of it, has another type or rank", number);
  for (int d = 0; d < array->rank; d++)
    if (array->dimension[d].extent <= 0) return;
  for (int d = 0; d < array->rank; d++) {
    const Dimension *ours = &array->dimension[d], *theirs = &shadow->dimension[d];
    if (theirs->extent < ours->extent)
      reject("the shadow of Fortran argument %zu, or of a component of it, is too short: give it the same shape", number);
    if (ours->extent > 1 && theirs->byte_stride != ours->byte_stride)
      reject("the shadow of Fortran argument %zu, or of a component of it, has other strides: give it the same shape, and "
             "declare both `contiguous` in the entry point's interface", number);
  }
}

// Returns where the shadow's elements are.
NOINLINE char *__adjoin_check_descriptors(char *argument, char *its_shadow, Place place, size_t offset, size_t number) {
  const Descriptor *array = descriptor_at(argument, place, offset), *shadow = descriptor_at(its_shadow, place, offset);
  if (place == ITSELF && argument && !(array && shadow))
    reject("Fortran argument %zu is assumed-shape, allocatable, pointer or polymorphic, but it or its shadow is passed as a "
           "plain address: declare an entry point with an interface for it", number);
  if (array && shadow) compare(array, shadow, number);
  return shadow ? shadow->base : NULL;
}

// A derivative that allocates or associates an array sets only the address in its shadow.
NOINLINE void __adjoin_follow_descriptor(char *argument, char *its_shadow, Place place, size_t offset, const char *old) {
  Descriptor *array = descriptor_at(argument, place, offset), *shadow = descriptor_at(its_shadow, place, offset);
  if (!array || !shadow || !shadow->base || shadow->base == old || array->rank != shadow->rank) return;
  shadow->element_bytes = array->element_bytes;
  for (int d = 0; d < array->rank; d++) shadow->dimension[d] = array->dimension[d];
}
