// Integer arithmetic, as in integers.py. Shifting a negative number right must round it down,
// as it does with GCC and Clang.
#pragma once

#include "../generated/protocol.h"

static inline int16_t clip(int16_t value, int16_t low, int16_t high) {
    return value < low ? low : value > high ? high : value;
}

static inline int32_t bounded(int32_t value, int32_t most) {
    return value < -most ? -most : value > most ? most : value;
}

// Unsigned, because the most negative count has no positive twin.
static inline uint32_t magnitude(int32_t value) {
    return value < 0 ? 0 - (uint32_t)value : (uint32_t)value;
}

// Counts wrap, and only unsigned arithmetic may.
static inline int32_t wrapped_sum(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

static inline int32_t wrapped_difference(int32_t a, int32_t b) {
    return (int32_t)((uint32_t)a - (uint32_t)b);
}

static inline int16_t slewed(int16_t duty, int16_t target, int16_t most) {
    return duty + clip(target - duty, -most, most);
}
