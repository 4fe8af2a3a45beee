// The common part of CUDA's device interface, for compiling kernels with clang and no CUDA toolkit.
#pragma once
// NVIDIA's own headers have all of this.
#ifndef __CLANG_CUDA_RUNTIME_WRAPPER_H__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#include <__clang_cuda_builtin_vars.h>
#include <stddef.h>

#define ADJOIN_INLINE static __device__ __forceinline__

#define ADJOIN_UNARY(name)                                                                                             \
  extern "C" __device__ float __nv_##name##f(float);                                                                   \
  extern "C" __device__ double __nv_##name(double);                                                                    \
  ADJOIN_INLINE float name##f(float x) { return __nv_##name##f(x); }                                                   \
  ADJOIN_INLINE float name(float x) { return __nv_##name##f(x); }                                                      \
  ADJOIN_INLINE double name(double x) { return __nv_##name(x); }
#define ADJOIN_BINARY(name)                                                                                            \
  extern "C" __device__ float __nv_##name##f(float, float);                                                            \
  extern "C" __device__ double __nv_##name(double, double);                                                            \
  ADJOIN_INLINE float name##f(float x, float y) { return __nv_##name##f(x, y); }                                       \
  ADJOIN_INLINE float name(float x, float y) { return __nv_##name##f(x, y); }                                          \
  ADJOIN_INLINE double name(double x, double y) { return __nv_##name(x, y); }
#define ADJOIN_FAST(name)                                                                                              \
  extern "C" __device__ float __nv_fast_##name(float);                                                                 \
  ADJOIN_INLINE float __##name(float x) { return __nv_fast_##name(x); }

ADJOIN_UNARY(sqrt) ADJOIN_UNARY(rsqrt) ADJOIN_UNARY(cbrt) ADJOIN_UNARY(fabs)
ADJOIN_UNARY(exp) ADJOIN_UNARY(exp2) ADJOIN_UNARY(exp10) ADJOIN_UNARY(expm1)
ADJOIN_UNARY(log) ADJOIN_UNARY(log2) ADJOIN_UNARY(log10) ADJOIN_UNARY(log1p)
ADJOIN_UNARY(sin) ADJOIN_UNARY(cos) ADJOIN_UNARY(tan) ADJOIN_UNARY(asin) ADJOIN_UNARY(acos) ADJOIN_UNARY(atan)
ADJOIN_UNARY(sinh) ADJOIN_UNARY(cosh) ADJOIN_UNARY(tanh) ADJOIN_UNARY(asinh) ADJOIN_UNARY(acosh) ADJOIN_UNARY(atanh)
ADJOIN_UNARY(erf) ADJOIN_UNARY(erfc) ADJOIN_UNARY(floor) ADJOIN_UNARY(ceil) ADJOIN_UNARY(trunc) ADJOIN_UNARY(round)
ADJOIN_BINARY(pow) ADJOIN_BINARY(atan2) ADJOIN_BINARY(hypot) ADJOIN_BINARY(fmod)
ADJOIN_BINARY(fmin) ADJOIN_BINARY(fmax) ADJOIN_BINARY(copysign)
ADJOIN_FAST(expf) ADJOIN_FAST(logf) ADJOIN_FAST(sinf) ADJOIN_FAST(cosf)

ADJOIN_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
ADJOIN_INLINE double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
template <typename T> ADJOIN_INLINE T min(T x, T y) { return y < x ? y : x; }
template <typename T> ADJOIN_INLINE T max(T x, T y) { return x < y ? y : x; }

ADJOIN_INLINE int atomicAdd(int *at, int x) { return __nvvm_atom_add_gen_i(at, x); }
ADJOIN_INLINE float atomicAdd(float *at, float x) { return __nvvm_atom_add_gen_f(at, x); }
ADJOIN_INLINE double atomicAdd(double *at, double x) { return __nvvm_atom_add_gen_d(at, x); }
ADJOIN_INLINE void __syncwarp(unsigned mask = ~0u) { __nvvm_bar_warp_sync(mask); }
ADJOIN_INLINE unsigned __ballot_sync(unsigned mask, int vote) { return __nvvm_vote_ballot_sync(mask, vote); }

#define ADJOIN_SHUFFLE(name, kind, clamp)                                                                              \
  ADJOIN_INLINE int name(unsigned mask, int x, int by, int width = 32) {                                               \
    return __nvvm_shfl_sync_##kind##_i32(mask, x, by, (32 - width) << 8 | clamp);                                      \
  }                                                                                                                    \
  ADJOIN_INLINE float name(unsigned mask, float x, int by, int width = 32) {                                           \
    return __nvvm_shfl_sync_##kind##_f32(mask, x, by, (32 - width) << 8 | clamp);                                      \
  }                                                                                                                    \
  ADJOIN_INLINE double name(unsigned mask, double x, int by, int width = 32) {                                         \
    unsigned long long bits = __builtin_bit_cast(unsigned long long, x);                                               \
    unsigned long long low = (unsigned)name(mask, (int)bits, by, width);                                               \
    unsigned long long high = (unsigned)name(mask, (int)(bits >> 32), by, width);                                      \
    return __builtin_bit_cast(double, high << 32 | low);                                                               \
  }

ADJOIN_SHUFFLE(__shfl_sync, idx, 31)
ADJOIN_SHUFFLE(__shfl_up_sync, up, 0)
ADJOIN_SHUFFLE(__shfl_down_sync, down, 31)
ADJOIN_SHUFFLE(__shfl_xor_sync, bfly, 31)

struct alignas(8) float2 { float x, y; };
struct float3 { float x, y, z; };
struct alignas(16) float4 { float x, y, z, w; };

#undef ADJOIN_INLINE
#undef ADJOIN_UNARY
#undef ADJOIN_BINARY
#undef ADJOIN_FAST
#undef ADJOIN_SHUFFLE
#endif

// Accesses with a hint to the caches, which clang's headers have for few types. These leave the hint out.
#define ADJOIN_LOAD(name)                                                                                              \
  template <typename T> __device__ inline T name(const T *at) { return *at; }
#define ADJOIN_STORE(name)                                                                                             \
  template <typename T, typename Value> __device__ inline void name(T *at, Value value) { *at = value; }

ADJOIN_LOAD(__ldca) ADJOIN_LOAD(__ldcg) ADJOIN_LOAD(__ldcs) ADJOIN_LOAD(__ldlu)
ADJOIN_STORE(__stwb) ADJOIN_STORE(__stcg) ADJOIN_STORE(__stcs) ADJOIN_STORE(__stwt)

#undef ADJOIN_LOAD
#undef ADJOIN_STORE
