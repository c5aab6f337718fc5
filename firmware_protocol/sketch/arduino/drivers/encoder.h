// A quadrature encoder.
#pragma once

#include "../port.h"

namespace poise {
static uint8_t phases[JOINTS];
static volatile uint16_t counts[JOINTS];
static volatile uint8_t errors[JOINTS];

// Counts 0, 1, 2, 3 while A leads B.
static POISE_INLINE uint8_t phase_of(uint8_t a, uint8_t b) {
    uint8_t phase = 0;
    if (Core::read(b)) phase = 3;
    if (Core::read(a)) phase ^= 1;
    return phase;
}

static POISE_INLINE void encoder_start(uint8_t j, uint8_t a, uint8_t b) {
    phases[j] = phase_of(a, b);
}

static POISE_INLINE void encoder_on_edge(uint8_t j, uint8_t a, uint8_t b) {
    uint8_t phase = phase_of(a, b), last = phases[j];
    if (phase == last) return;
    phases[j] = phase;
    uint8_t turn = phase - last;
    if (turn & 1) {
        counts[j] = counts[j] + (turn & 2 ? -1 : 1);
    } else {
        errors[j] = errors[j] + 1;  // both lines changed: an edge was missed, and its direction
    }
}

static POISE_INLINE void encoder_sample(uint8_t j, Sample *sample, uint8_t, uint8_t) {
    sample->counts[j] = steady(counts[j]);
    sample->encoder_errors[j] = errors[j];
}
}  // namespace poise
