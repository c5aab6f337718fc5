// An HC-SR04 ultrasonic sensor. An interrupt times its echo's edges.
#pragma once

#include "../port.h"

namespace poise {

enum { TRIGGER_US = 12, ANSWER_MS = 10 };
enum { ECHO_IDLE, ECHO_AWAITED, ECHO_HIGH, ECHO_OVER };

static volatile uint8_t echo_stage;
static volatile uint32_t echo_us;

static inline void hc_sr04_start(uint8_t, uint8_t trigger, uint8_t) { start_output(trigger, false); }

static POISE_INLINE void hc_sr04_on_edge(uint8_t, uint8_t, uint8_t echo) {
    if (echo_stage != (Core::read(echo) ? ECHO_AWAITED : ECHO_HIGH)) return;
    echo_us = micros() - (echo_stage == ECHO_HIGH ? echo_us : 0);
    echo_stage = echo_stage + 1;
}

static inline uint16_t hc_sr04_reading(uint8_t, uint8_t trigger, uint8_t echo) {
    static uint8_t pinged_ms;
    uint8_t since_ms = now_ms - pinged_ms, stage = echo_stage;
    if (stage == ECHO_OVER || (stage == ECHO_AWAITED && since_ms > ANSWER_MS)) {
        echo_stage = ECHO_IDLE;
        if (stage == ECHO_AWAITED) return READING_NO_SENSOR;
        return echo_us / ECHO_US < FULL_SCALE ? echo_us / ECHO_US : READING_NO_ECHO;
    }
    if (since_ms < PING_MS) return READING_PENDING;
    // Some clones that hear nothing stay high for several periods, and ignore a trigger meanwhile.
    pinged_ms = now_ms;
    echo_stage = Core::read(echo) ? ECHO_IDLE : ECHO_AWAITED;
    Core::write(trigger, true);
    delayMicroseconds(TRIGGER_US);
    Core::write(trigger, false);
    return READING_PENDING;
}

}  // namespace poise
