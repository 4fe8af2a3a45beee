// Stands in for the CUDA driver, with the host's memory. A launch fails unless it is set up as a GPU would need.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define STREAM ((void *)77)

static struct { char *start; uint64_t bytes, used, only_measures; } workspace;
static int depth, dynamic_bytes, allocations;

int cuGetErrorName(int status, char **name) { return *name = "CUDA_ERROR_MOCK", 0; }
int cuPointerGetAttribute(int *ordinal, int which, void *address) { return *ordinal = 0, which != 9; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { return *value = 9, which != 75; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return *context = "", 0; }
int cuCtxPushCurrent_v2(void *context) { return depth++; }
int cuCtxPopCurrent_v2(void **context) { return --depth + allocations; }
int cuModuleLoadDataEx(char **module, char *ptx) { return !strstr(*module = strdup(ptx), ".target sm_80"); }
int cuModuleGetFunction(char **kernel, char *module, char *name) { return !(*kernel = strstr(module, name)); }
int cuModuleGetGlobal_v2(void **at, void *size, char *module, char *name) { return *at = &workspace, !strstr(module, name); }
int cuFuncSetAttribute(void *kernel, int which, int value) { return dynamic_bytes = value, which != 8; }
int cuStreamSynchronize(void *stream) { return stream != STREAM; }
int cuMemAllocAsync(void **at, size_t bytes, void *stream) { return allocations++, *at = malloc(bytes), stream != STREAM; }
int cuMemFreeAsync(void *at, void *stream) { return allocations--, free(at), stream != STREAM; }

static int copy(void *to, void *from, size_t bytes, void *stream) { return memcpy(to, from, bytes), stream != STREAM; }
__attribute__((alias("copy"))) typeof(copy) cuMemcpyDtoDAsync_v2, cuMemcpyHtoDAsync_v2, cuMemcpyDtoHAsync_v2;

// For `relax`: multiplies the state by the steps, and the gradient asks for a workspace and scales the shadow too.
int cuLaunchKernel(char *kernel, int gx, int gy, int gz, int bx, int by, int bz, int shared, void *stream, void ***p) {
  int is_gradient = !strncmp(kernel, "adjoin_call_reverse", 19), steps = *(int *)*p[0];
  for (int array = 1; array <= 1 + is_gradient; array++)
    for (int t = 0; t < bx; t++) ((double *)*p[array])[t] *= steps;
  workspace.used += 4000 * is_gradient;
  int has_room = !is_gradient || workspace.only_measures || (workspace.start && workspace.used == workspace.bytes);
  return !(has_room && depth == 1 && stream == STREAM && gx * gy * gz * by * bz == 1 && shared == 8 * bx && shared <= dynamic_bytes);
}
