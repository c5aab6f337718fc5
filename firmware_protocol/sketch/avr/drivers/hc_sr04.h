// An HC-SR04 ultrasonic sensor. Its echo's edges are timed by the tick's own timer.
#include <util/atomic.h>
#include <util/delay.h>

#include "../pin.h"
#include "../tick.h"

enum { TRIGGER_US = 12, ANSWER_MS = 10, TICKS_PER_MS = 1000 / ECHO_US };

static volatile enum { ECHO_IDLE, ECHO_AWAITED, ECHO_HIGH, ECHO_OVER } echo_stage;
static volatile uint16_t echo_ticks;

// From an interrupt, while the tick's own may be waiting.
INLINE uint16_t ticks_now(void) {
    uint8_t ticks = TICK_COUNTER, ms = tick_ms;
    bool wrapped = TICK_IS_PENDING && ticks < TICKS_PER_MS / 2;
    return (uint8_t)(ms + wrapped) * TICKS_PER_MS + ticks;
}

INLINE void hc_sr04_start(uint8_t j, Pin trigger, Pin echo) {
    (void)j, (void)echo;
    set_level(trigger, false);
    make_output(trigger);
}

INLINE void hc_sr04_on_edge(uint8_t j, Pin trigger, Pin echo) {
    (void)j, (void)trigger;
    if (echo_stage != (is_high(echo) ? ECHO_AWAITED : ECHO_HIGH)) return;
    uint16_t now = ticks_now();
    if (echo_stage++ == ECHO_HIGH) now += now < echo_ticks ? 256U * TICKS_PER_MS - echo_ticks : -echo_ticks;
    echo_ticks = now;
}

INLINE void hc_sr04_read(uint8_t j, Sample *sample, Pin trigger, Pin echo) {
    static uint8_t since_ms;
    uint16_t reading = READING_PENDING;
    since_ms++;
    ATOMIC_BLOCK(ATOMIC_RESTORESTATE) {
        if (echo_stage == ECHO_OVER) reading = echo_ticks < FULL_SCALE ? echo_ticks : READING_NO_ECHO;
        if (echo_stage == ECHO_AWAITED && since_ms > ANSWER_MS) reading = READING_NO_SENSOR;
        if (reading != READING_PENDING) echo_stage = ECHO_IDLE;
    }
    sample->counts[j] = reading;
    sample->encoder_errors[j] = 0;
    if (since_ms < PING_MS) return;
    // Some clones that hear nothing stay high for several periods, and ignore a trigger meanwhile.
    since_ms = 0;
    echo_stage = is_high(echo) ? ECHO_IDLE : ECHO_AWAITED;
    set_level(trigger, true);
    _delay_us(TRIGGER_US);
    set_level(trigger, false);
}
