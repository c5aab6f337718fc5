#include "tick.h"

#include <avr/interrupt.h>
#include <stddef.h>

#include "../generated/pins.h"
#include "pulses.h"
#include "sensors.h"
#include "watchdog.h"

static Sample queue[QUEUE_SAMPLES];
static volatile uint8_t put, taken;
volatile uint8_t tick_ms;

void tick_start(void) { START_TICK_TIMER(); }

// Encoders may interrupt this handler, but it must not interrupt itself when they keep it waiting.
#if RANGE_JOINTS  // an echo's edge must not come between the timer's wrap and its being counted
ISR(TICK_VECTOR) {
    tick_ms++;
    sei();
#else
ISR(TICK_VECTOR, ISR_NOBLOCK) {
    if (PITCH_JOINTS) tick_ms++;
#endif
    static volatile bool sampling;
    if (sampling) return watchdog_bite();
    sampling = true;
    pulses_tick();
    if ((uint8_t)(put - taken) == QUEUE_SAMPLES) {
        watchdog_bite();
    } else {
        sensors_read(&queue[put % QUEUE_SAMPLES]);
        put++;
    }
    sampling = false;
}

// The compiler must not move a sample's reads across the counters that hand it over.
#define KEEP_ORDER() __asm__ volatile("" ::: "memory")

const Sample *tick_oldest(void) {
    if (put == taken) return NULL;
    KEEP_ORDER();
    return &queue[taken % QUEUE_SAMPLES];
}

void tick_drop_oldest(void) {
    KEEP_ORDER();
    taken++;
}
