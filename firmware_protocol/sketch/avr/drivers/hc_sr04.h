// An HC-SR04 ultrasonic sensor. Its echo's edges are timed by the tick's own timer.
#include <util/delay.h>

#include "../../core/hc_sr04.h"
#include "../pin.h"
#include "../tick.h"

#define TICKS_PER_MS (1000U / ECHO_US)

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
    uint16_t now = ticks_now(), began = echo_stage++ == ECHO_HIGH ? echo_ticks : 0;
    echo_ticks = now - began + (now < began ? 256 * TICKS_PER_MS : 0);
}

INLINE void hc_sr04_read(uint8_t j, Sample *sample, Pin trigger, Pin echo) {
    uint16_t reading = sonar_poll(tick_ms, is_high(echo));
    if (reading == ECHO_IS_READY) reading = echo_ticks < FULL_SCALE ? echo_ticks : READING_NO_ECHO;
    if (reading == PING_IS_DUE) {
        set_level(trigger, true);
        _delay_us(TRIGGER_US);
        set_level(trigger, false);
        reading = READING_PENDING;
    }
    sample->counts[j] = reading;
    sample->encoder_errors[j] = 0;
}
