// XLA's handlers for the entries of one library. They are compiled against the header of the installed JAX.
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include <xla/ffi/api/c_api.h>

typedef bool Entry(void **addresses);

// A mode that was refused has no entry, and its handler is never called.
__attribute__((weak)) Entry adjoin_call_primal, adjoin_call_reverse, adjoin_call_forward;

// XLA runs independent calls at once, which the user has not asked for.
__attribute__((weak)) extern char adjoin_keeps_state;
__attribute__((weak)) extern struct { void *call; int has_failed; } adjoin_callbacks;
static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static bool call(Entry *entry, void **addresses) {
  if (!&adjoin_keeps_state) return entry(addresses);
  pthread_mutex_lock(&turn);
  bool has_returned = entry(addresses);
  if (&adjoin_callbacks && adjoin_callbacks.has_failed) has_returned = adjoin_callbacks.has_failed = 0;
  pthread_mutex_unlock(&turn);
  return has_returned;
}

// One row of the call's only attribute. A slot with neither an operand nor a result holds `number`, as a size.
// A result starts as a copy of its operand or as zeros, and `number` is its length in bytes.
typedef struct {
  int64_t operand, result, number;
} Slot;

static void *data(void **buffers, int64_t index) { return index < 0 ? NULL : ((XLA_FFI_Buffer *)buffers[index])->data; }

static XLA_FFI_Error *handle(Entry *entry, XLA_FFI_CallFrame *frame) {
  if (frame->extension_start && frame->extension_start->type == XLA_FFI_Extension_Metadata) {
    XLA_FFI_Metadata *metadata = ((XLA_FFI_Metadata_Extension *)frame->extension_start)->metadata;
    metadata->api_version =
        (XLA_FFI_Api_Version){XLA_FFI_Api_Version_STRUCT_SIZE, NULL, XLA_FFI_API_MAJOR, XLA_FFI_API_MINOR};
    metadata->traits = 0;
    return NULL;
  }

  const XLA_FFI_Array *table = frame->attrs.attrs[0];
  size_t count = table->size * sizeof(int64_t) / sizeof(Slot);
  Slot slots[count];
  void *addresses[count];
  memcpy(slots, table->data, sizeof slots);
  for (size_t i = 0; i < count; i++) {
    void *operand = data(frame->args.args, slots[i].operand), *result = data(frame->rets.rets, slots[i].result);
    if (result && operand) memcpy(result, operand, slots[i].number);
    if (result && !operand) memset(result, 0, slots[i].number);
    // An empty array may have no address, which Rust does not allow, so it gets this one too.
    addresses[i] = result ? result : operand ? operand : &slots[i].number;
  }
  if (call(entry, addresses)) return NULL;
  XLA_FFI_Error_Create_Args error = {XLA_FFI_Error_Create_Args_STRUCT_SIZE, NULL,
                                     "adjoin: the function or a callback threw an exception, or panicked", XLA_FFI_Error_Code_UNKNOWN};
  return frame->api->XLA_FFI_Error_Create(&error);
}

XLA_FFI_Error *adjoin_handle_primal(XLA_FFI_CallFrame *frame) { return handle(adjoin_call_primal, frame); }
XLA_FFI_Error *adjoin_handle_reverse(XLA_FFI_CallFrame *frame) { return handle(adjoin_call_reverse, frame); }
XLA_FFI_Error *adjoin_handle_forward(XLA_FFI_CallFrame *frame) { return handle(adjoin_call_forward, frame); }
