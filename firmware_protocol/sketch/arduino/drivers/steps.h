// A joint with no sensor is taken to be where its stepper's pulses have sent it.
#pragma once

#include "../pulses.h"

namespace poise {
static inline void steps_start(uint8_t) {}

static POISE_INLINE void steps_sample(uint8_t j, Sample *sample) {
#define COUNT_STEPS(m, joint, ...) \
    if (j == joint) sample->counts[j] = trains[m].count;
    EACH_STEPPER(COUNT_STEPS)
}
}  // namespace poise
