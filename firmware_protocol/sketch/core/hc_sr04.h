// When an HC-SR04 is pinged, and what its echo line means. Each port's driver uses this.
#pragma once

#include "board.h"

// Some clones that hear nothing stay high for 200 ms, and ignore a trigger meanwhile.
enum { TRIGGER_US = 12, ANSWER_MS = 10, LONGEST_ECHO_MS = 240 };
enum { ECHO_IDLE, ECHO_AWAITED, ECHO_HIGH, ECHO_OVER };  // its edges lead to the last two
enum { ECHO_IS_READY = 2 * FULL_SCALE, PING_IS_DUE };    // which are no readings

static volatile uint8_t echo_stage;

// Every millisecond. Gives a reading, or what the driver must do to get one.
static inline uint16_t sonar_poll(uint8_t now_ms, bool echo_is_high) {
    static uint8_t pinged_ms;
    uint8_t since_ms = now_ms - pinged_ms, stage = echo_stage;
    if (stage == ECHO_OVER) {
        echo_stage = ECHO_IDLE;
        return ECHO_IS_READY;
    }
    uint8_t wait_ms = PING_MS;
    if (stage == ECHO_AWAITED) wait_ms = ANSWER_MS;
    if (stage == ECHO_HIGH) wait_ms = LONGEST_ECHO_MS;
    if (since_ms < wait_ms) return READING_PENDING;
    if (stage == ECHO_IDLE && !echo_is_high) {
        pinged_ms = now_ms;
        echo_stage = ECHO_AWAITED;
        return PING_IS_DUE;
    }
    // It has not answered, or only the pull-up has. With no echo to wait out, it is asked again.
    pinged_ms = now_ms - PING_MS;
    echo_stage = ECHO_IDLE;
    return READING_NO_SENSOR;
}
