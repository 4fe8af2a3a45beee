// libdevice's functions of integers, for the CPU executor.
#include <stdint.h>

uint32_t __nv_brev(uint32_t x) { return __builtin_bitreverse32(x); }
uint64_t __nv_brevll(uint64_t x) { return __builtin_bitreverse64(x); }
int __nv_clz(uint32_t x) { return __builtin_clzg(x, 32); }
int __nv_clzll(uint64_t x) { return __builtin_clzg(x, 64); }
int __nv_popc(uint32_t x) { return __builtin_popcountg(x); }
int __nv_popcll(uint64_t x) { return __builtin_popcountg(x); }
int32_t __nv_hadd(int32_t x, int32_t y) { return ((int64_t)x + y) >> 1; }
int32_t __nv_rhadd(int32_t x, int32_t y) { return ((int64_t)x + y + 1) >> 1; }
uint32_t __nv_uhadd(uint32_t x, uint32_t y) { return ((uint64_t)x + y) >> 1; }
uint32_t __nv_urhadd(uint32_t x, uint32_t y) { return ((uint64_t)x + y + 1) >> 1; }
int32_t __nv_mul24(uint32_t x, uint32_t y) { return (int64_t)((int32_t)(x << 8) >> 8) * ((int32_t)(y << 8) >> 8); }
uint32_t __nv_umul24(uint32_t x, uint32_t y) { return (x & 0xffffff) * (y & 0xffffff); }
int32_t __nv_mulhi(int32_t x, int32_t y) { return (int64_t)x * y >> 32; }
uint32_t __nv_umulhi(uint32_t x, uint32_t y) { return (uint64_t)x * y >> 32; }
int64_t __nv_mul64hi(int64_t x, int64_t y) { return (__int128)x * y >> 64; }
uint64_t __nv_umul64hi(uint64_t x, uint64_t y) { return (unsigned __int128)x * y >> 64; }
uint32_t __nv_sad(int32_t x, int32_t y, uint32_t z) { return z + (x < y ? (uint32_t)y - x : (uint32_t)x - y); }
uint32_t __nv_usad(uint32_t x, uint32_t y, uint32_t z) { return z + (x < y ? y - x : x - y); }

uint32_t __nv_byte_perm(uint32_t low, uint32_t high, uint32_t picks) {
  uint64_t bytes = (uint64_t)high << 32 | low;
  uint32_t result = 0;
  for (int at = 0; at < 4; at++) result |= (bytes >> 8 * (picks >> 4 * at & 7) & 0xff) << 8 * at;
  return result;
}
