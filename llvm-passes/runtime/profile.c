// Measurements of the last gradient that was compiled to take them. Not for use from several threads.

#include "tape.h"

// Mirrors `Profile` in the library.
enum { SAMPLES = 512, LOOPS = 4096 };

typedef struct Profile {
  uint64_t sample_count, nanoseconds[SAMPLES], bytes[SAMPLES], loop_bytes[LOOPS];
} Profile;

Profile __adjoin_last_profile;
uint64_t __adjoin_profile_start, __adjoin_profile_spacing, __adjoin_profile_events;

// Samples are evenly spaced in events. When they run out, each pair keeps its larger one.
NOINLINE void __adjoin_profile_sample(const Tape *tape) {
  Profile *profile = &__adjoin_last_profile;
  if (profile->sample_count == SAMPLES) {
    for (int i = 0; i < SAMPLES / 2; i++) {
      int kept = 2 * i + (i && profile->bytes[2 * i + 1] > profile->bytes[2 * i]);
      profile->nanoseconds[i] = profile->nanoseconds[kept], profile->bytes[i] = profile->bytes[kept];
    }
    profile->sample_count /= 2, __adjoin_profile_spacing *= 2;
  }
  profile->nanoseconds[profile->sample_count] = nanoseconds_now() - __adjoin_profile_start;
  profile->bytes[profile->sample_count++] = held_bytes(tape);
}

NOINLINE void __adjoin_profile_begin(const Tape *tape) {
  __adjoin_last_profile = (Profile){0};
  __adjoin_profile_start = nanoseconds_now(), __adjoin_profile_spacing = 1, __adjoin_profile_events = 0;
  __adjoin_profile_sample(tape);
}

// Called when a loop has taken room for `last + 1` records.
NOINLINE void __adjoin_profile_records(const Tape *tape, size_t loop, size_t last, size_t size) {
  if (loop < LOOPS) __adjoin_last_profile.loop_bytes[loop] += (last + 1) * size;
  if (++__adjoin_profile_events % __adjoin_profile_spacing == 0) __adjoin_profile_sample(tape);
}

const Profile *__adjoin_profile(void) { return &__adjoin_last_profile; }
