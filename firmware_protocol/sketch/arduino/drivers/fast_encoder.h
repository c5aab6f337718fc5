// A quadrature encoder that interrupts on A alone. B's level at each sample makes the counts as
// fine as ever. The Arduino API cannot change an interrupt's edge in time, so x1 is decoded as x2.
#pragma once

#include "../port.h"

namespace poise {
static volatile uint16_t a_edges[JOINTS];  // odd while A is high

static POISE_INLINE void encoder_x2_start(uint8_t j, uint8_t a, uint8_t) {
    a_edges[j] = Core::read(a);
}

static POISE_INLINE void encoder_x2_on_edge(uint8_t j, uint8_t a, uint8_t b) {
    bool level = Core::read(a), other = Core::read(b);
    uint16_t edges = a_edges[j];
    if (level != (edges & 1)) a_edges[j] = edges + (level != other ? 1 : -1);
}

static POISE_INLINE void encoder_x2_sample(uint8_t j, Sample *sample, uint8_t, uint8_t b) {
    uint16_t edges = steady(a_edges[j]);
    sample->counts[j] = 2 * edges - (Core::read(b) != (edges & 1));
}

#define encoder_x1_start encoder_x2_start
#define encoder_x1_on_edge encoder_x2_on_edge
#define encoder_x1_sample encoder_x2_sample
}  // namespace poise
