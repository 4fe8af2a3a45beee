// What the gradient of device code calls. All but `stop` is inlined, so that constant arguments fold.
#include <stdint.h>

#define INLINE __attribute__((always_inline))
#define ALL_LANES 0xffffffffu

// Who else may use an address at the same time. Mirrors `Contention` in src/device/ownership.rs.
enum { PRIVATE, CONTENDED, UNIFORM, UNKNOWN };
// The lanes that likely share an address. Mirrors `Peers` in the same file.
enum { ROW, COLUMN, WARP, NEIGHBOURS };
// Mirrors `SHUFFLES` in src/device/stand_ins.rs.
enum { UP, DOWN, BUTTERFLY, INDEX };

// A GPU has nowhere to show the message, but the CPU executor does.
_Noreturn void __adjoin_device_stop(const char *message) { __builtin_trap(); }

static INLINE int lane(void) { return __nvvm_read_ptx_sreg_laneid(); }
static INLINE int read_int(unsigned mask, int x, int from) { return __nvvm_shfl_sync_idx_i32(mask, x, from, 31); }
static INLINE float read_float(unsigned mask, float x, int from) { return __nvvm_shfl_sync_idx_f32(mask, x, from, 31); }

static INLINE uint64_t read_word(unsigned mask, uint64_t x, int from) {
  return (uint64_t)read_int(mask, x >> 32, from) << 32 | (unsigned)read_int(mask, x, from);
}

static INLINE double read_double(unsigned mask, double x, int from) {
  return __builtin_bit_cast(double, read_word(mask, __builtin_bit_cast(uint64_t, x), from));
}

// What the lane has whose number differs from this one's in `bit`. The whole warp must be here.
static INLINE float swap_float(float x, int bit) { return __nvvm_shfl_sync_bfly_f32(ALL_LANES, x, bit, 31); }

static INLINE double swap_double(double x, int bit) {
  struct halves { float low, high; } both = __builtin_bit_cast(struct halves, x);
  return __builtin_bit_cast(double, ((struct halves){swap_float(both.low, bit), swap_float(both.high, bit)}));
}

#define THROUGH_FLOAT(T)                                                                                               \
  static INLINE T read_##T(unsigned mask, T x, int from) { return read_float(mask, x, from); }                         \
  static INLINE T swap_##T(T x, int bit) { return swap_float(x, bit); }

typedef _Float16 half;
typedef __bf16 bfloat;
THROUGH_FLOAT(half)
THROUGH_FLOAT(bfloat)

// The lane that a shuffle reads, as the PTX manual defines it.
static INLINE int source_lane(int kind, int reader, int by, int clamp) {
  int segment = clamp >> 8 & 31, limit = (reader & segment) | (clamp & 31 & ~segment);
  by &= 31;
  if (kind == UP) return reader - by >= limit ? reader - by : reader;
  int source = kind == DOWN ? reader + by : kind == BUTTERFLY ? reader ^ by : (reader & segment) | (by & ~segment);
  return source <= limit ? source : reader;
}

static INLINE int is_private(void *at, int sharing) {
  return sharing == PRIVATE || (sharing == UNKNOWN && __nvvm_isspacep_local(at));
}

#define EACH_FORMAT(T, Bits)                                                                                           \
  static INLINE T sum_##T(unsigned lanes, T x) {                                                                       \
    if (lanes == ALL_LANES) {                                                                                          \
      _Pragma("unroll") for (int by = 16; by; by /= 2) x += swap_##T(x, by);                                           \
      return x;                                                                                                        \
    }                                                                                                                  \
    T sum = 0;                                                                                                         \
    for (unsigned rest = lanes; rest; rest &= rest - 1) sum += read_##T(lanes, x, __builtin_ctz(rest));                \
    return sum;                                                                                                        \
  }                                                                                                                    \
                                                                                                                       \
  INLINE void __adjoin_device_add_##T(T *at, T x, int sharing) {                                                       \
    if (is_private(at, sharing)) {                                                                                     \
      *at += x;                                                                                                        \
      return;                                                                                                          \
    }                                                                                                                  \
    if (sharing != CONTENDED) {                                                                                        \
      /* Lanes may be in different iterations of a loop, so the address is compared and not trusted. */               \
      unsigned lanes = __nvvm_activemask();                                                                            \
      int leader = __builtin_ctz(lanes);                                                                               \
      if (__nvvm_vote_all_sync(lanes, read_word(lanes, (uintptr_t)at, leader) == (uintptr_t)at)) {                     \
        x = sum_##T(lanes, x);                                                                                         \
        if (lane() != leader) return;                                                                                  \
      }                                                                                                                \
    }                                                                                                                  \
    __scoped_atomic_fetch_add(at, x, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);                                         \
  }                                                                                                                    \
                                                                                                                       \
  /* Where several threads stored the same value, only one of them may get its adjoint. */                            \
  INLINE T __adjoin_device_take_##T(T *at, int sharing) {                                                              \
    if (!is_private(at, sharing))                                                                                      \
      return __builtin_bit_cast(T, __scoped_atomic_exchange_n((Bits *)at, 0, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)); \
    T adjoint = *at;                                                                                                   \
    /* The test makes the store wait. One that is issued while its load still misses the cache is very slow. */        \
    if (__builtin_bit_cast(Bits, adjoint)) *at = 0;                                                                    \
    return adjoint;                                                                                                    \
  }                                                                                                                    \
                                                                                                                       \
  /* The reverse of a memmove, in the order that suits an overlap. */                                                 \
  INLINE void __adjoin_device_move_##T(T *target, int of_target, T *source, int of_source, uint64_t bytes) {           \
    for (uint64_t count = bytes / sizeof(T), done = 0; done < count; done++) {                                         \
      uint64_t at = target > source ? done : count - 1 - done;                                                         \
      __adjoin_device_add_##T(source + at, __adjoin_device_take_##T(target + at, of_target), of_source);               \
    }                                                                                                                  \
  }                                                                                                                    \
                                                                                                                       \
  INLINE T __adjoin_device_shuffle_##T(T tangent, int kind, unsigned mask, int by, int clamp) {                        \
    return read_##T(mask, tangent, source_lane(kind, lane(), by, clamp));                                              \
  }                                                                                                                    \
                                                                                                                       \
  /* Each lane gets the sum of the adjoints of the lanes that read it. */                                             \
  INLINE T __adjoin_device_unshuffle_##T(T adjoint, int kind, unsigned mask, int by, int clamp, int is_uniform) {      \
    unsigned lanes = __nvvm_vote_ballot_sync(mask, 1);                                                                 \
    int own = lane(), source = source_lane(kind, own, by, clamp);                                                      \
    T sum = 0;                                                                                                         \
    if (!is_uniform || kind == INDEX) {                                                                                \
      for (unsigned rest = lanes; rest; rest &= rest - 1) {                                                            \
        T theirs = read_##T(lanes, adjoint, __builtin_ctz(rest));                                                      \
        sum += read_int(lanes, source, __builtin_ctz(rest)) == own ? theirs : 0;                                       \
      }                                                                                                                \
      return sum;                                                                                                      \
    }                                                                                                                  \
    int reader = (kind == UP ? own + by : kind == DOWN ? own - by : own ^ by) & 31;                                    \
    T theirs = read_##T(lanes, adjoint, reader);                                                                       \
    if (reader != own && (lanes >> reader & 1) && source_lane(kind, reader, by, clamp) == own) sum = theirs;           \
    return source == own ? sum + adjoint : sum;                                                                        \
  }

EACH_FORMAT(half, uint16_t)
EACH_FORMAT(bfloat, uint16_t)
EACH_FORMAT(float, uint32_t)
EACH_FORMAT(double, uint64_t)

// The bits of a lane's number in which its peers differ. They are consecutive.
static INLINE unsigned peer_bits(int peers) {
  unsigned width = __nvvm_read_ptx_sreg_ntid_x(), aligned = width & -width;
  return 31 & (peers == WARP ? ALL_LANES : peers == ROW ? aligned - 1 : aligned == width ? -width : 0);
}

// Whether the whole warp is here, and each lane has the address that its peers have.
static INLINE int is_shared_by(void *at, unsigned bits) {
  return bits && __nvvm_activemask() == ALL_LANES &&
         __nvvm_vote_all_sync(ALL_LANES, read_word(ALL_LANES, (uintptr_t)at, lane() & ~bits) == (uintptr_t)at);
}

// Adds each `x[i]` to `at + i * stride`, for `i` below N.
#define ADD_RUN(T, N)                                                                                                  \
  INLINE void __adjoin_device_add_##N##_##T(char *at, int64_t stride, T *x, int peers, int sharing) {                  \
    unsigned bits = peer_bits(peers);                                                                                  \
    if (is_shared_by(at, bits)) {                                                                                      \
      unsigned rank = (lane() & bits) >> __builtin_ctz(bits);                                                          \
      return fold_##N##_##T(at + rank % N * stride, stride, x, bits & -bits, bits, rank < N);                          \
    }                                                                                                                  \
    _Pragma("unroll") for (int i = 0; i < N; i++) __adjoin_device_add_##T((T *)(at + i * stride), x[i], sharing);      \
  }

// Two peers each sum half of the values of both, and so on for each bit. So N values take fewer than
// N shuffles, and no two lanes are left to add to one address. `at` is where the lane's first sum goes.
#define FOLD(T, N, HALF)                                                                                               \
  static INLINE void fold_##N##_##T(char *at, int64_t stride, T *x, unsigned bit, unsigned bits, int adds) {           \
    if (bit & bits) {                                                                                                  \
      _Pragma("unroll") for (int i = 0; i < HALF; i++) {                                                               \
        T even = x[2 * i], odd = x[2 * i + 1];                                                                         \
        x[i] = (lane() & bit ? odd : even) + swap_##T(lane() & bit ? even : odd, bit);                                 \
      }                                                                                                                \
      return fold_##HALF##_##T(at, 2 * stride, x, 2 * bit, bits, adds);                                                \
    }                                                                                                                  \
    _Pragma("unroll") for (int i = 0; i < N; i++) __adjoin_device_add_##T((T *)(at + i * stride), x[i], CONTENDED);    \
  }                                                                                                                    \
  ADD_RUN(T, N)

#define EACH_RUN(T)                                                                                                    \
  static INLINE void fold_1_##T(char *at, int64_t stride, T *x, unsigned bit, unsigned bits, int adds) {               \
    for (; bit & bits; bit *= 2) *x += swap_##T(*x, bit);                                                              \
    if (adds) __adjoin_device_add_##T((T *)at, *x, CONTENDED);                                                         \
  }                                                                                                                    \
  ADD_RUN(T, 1) FOLD(T, 2, 1) FOLD(T, 4, 2) FOLD(T, 8, 4) FOLD(T, 16, 8)

EACH_RUN(float)
EACH_RUN(double)

// Adds up to 16 `x[i]` to `at[i]`. Where the next lane's window starts one further, it takes over all but the first.
#define ADD_WINDOW(T)                                                                                                  \
  INLINE void __adjoin_device_add_window_##T(T *at, T *x, int count) {                                                 \
    unsigned lanes = __nvvm_activemask();                                                                              \
    int next = lane() + (lanes >> lane() >> 1 & 1);                                                                    \
    int gives = read_word(lanes, (uintptr_t)at, next) == (uintptr_t)(at + 1);                                          \
    int gets = __nvvm_vote_ballot_sync(lanes, gives) << 1 >> lane() & 1;                                               \
    _Pragma("unroll") for (int i = 15; i > 0; i--) {                                                                   \
      if (i >= count) continue;                                                                                        \
      T theirs = read_##T(lanes, x[i], lane() - gets);                                                                 \
      if (!gives) __adjoin_device_add_##T(at + i, x[i], CONTENDED);                                                    \
      if (gets) x[i - 1] += theirs;                                                                                    \
    }                                                                                                                  \
    __adjoin_device_add_##T(at, *x, CONTENDED);                                                                        \
  }

ADD_WINDOW(float)
ADD_WINDOW(double)

// LLVM's intrinsic for this needs sm_90. The address need not be valid.
INLINE void __adjoin_device_prefetch(void *at) { __asm__ volatile("prefetch.L2 [%0];" ::"l"(at)); }

INLINE unsigned __adjoin_device_thread_in_block(void) {
  unsigned row = __nvvm_read_ptx_sreg_tid_z() * __nvvm_read_ptx_sreg_ntid_y() + __nvvm_read_ptx_sreg_tid_y();
  return row * __nvvm_read_ptx_sreg_ntid_x() + __nvvm_read_ptx_sreg_tid_x();
}

// The threads of the block share the work. A barrier must follow.
INLINE void __adjoin_device_clear_shared(uint32_t *words, unsigned count) {
  unsigned threads = __nvvm_read_ptx_sreg_ntid_x() * __nvvm_read_ptx_sreg_ntid_y() * __nvvm_read_ptx_sreg_ntid_z();
  for (unsigned at = __adjoin_device_thread_in_block(); at < count; at += threads) words[at] = 0;
}

// How many iterations to run before the next snapshot, when `length` are left to reverse and `slots`
// snapshots may be held, the present one among them. This is Griewank's binomial schedule.
INLINE uint64_t __adjoin_device_stride(uint64_t length, uint64_t slots) {
  if (slots == 1) return length - 1;
  if (length <= slots + 1) return 1;
  // What that many snapshots can reverse if no iteration runs more than `repeats` times, and the two before.
  uint64_t reach = slots + 1, before = 1, earlier = 0;
  for (uint64_t repeats = 2; reach < length; repeats++) {
    earlier = before, before = reach;
    reach = reach * (slots + repeats) / repeats;
  }
  uint64_t rest = reach - before;
  return length > rest + earlier ? length - rest : earlier;
}
