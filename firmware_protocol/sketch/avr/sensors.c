// A driver supplies NAME_start(joint, pins...), NAME_read(joint, sample, pins...) and, if it counts
// edges, NAME_on_edge(joint, pins...). It is read in the tick's interrupt, so it must not wait.
#include "sensors.h"

#include <avr/interrupt.h>
#include <util/delay.h>

#include "../generated/sensor_drivers.h"
#include "tick.h"

#ifdef EDGE_VECTOR
// One handler serves every encoder, on an edge of any line or, where a line has no interrupt, on
// a fast timer. Entering a handler costs more than looking at an encoder that has not moved.
ISR(EDGE_VECTOR) {
#define ON_EDGE(j, driver, ...) driver##_on_edge(j, __VA_ARGS__);
    EACH_EDGE_SENSOR(ON_EDGE)
}
#endif

#define SHARE_HANDLER(vector) ISR(vector, ISR_ALIASOF(EDGE_VECTOR));
EACH_OTHER_EDGE_VECTOR(SHARE_HANDLER)

#define OWN_HANDLER(vector, j, driver, ...) \
    ISR(vector) { driver##_on_edge(j, __VA_ARGS__); }
EACH_OWN_VECTOR(OWN_HANDLER)

void sensors_start(void) {
#define START(j, driver, ...) driver##_start(j, ##__VA_ARGS__);
#define PULL_UP(pin) pull_up(pin);
#define PULL_UP_SWITCH(bit, pin, high_when_active) pull_up(pin);
    EACH_PULLED_UP_PIN(PULL_UP)
    EACH_SWITCH(PULL_UP_SWITCH)
    _delay_ms(1);  // the pull-ups are weak, and cables take time to charge
    START_EDGE_INTERRUPTS();
    EACH_SENSOR(START)
#if PITCH_JOINTS
    imu_start();
#endif
}

void sensors_serve(void) {
#if PITCH_JOINTS
    imu_serve(tick_ms);
#endif
}

void sensors_read(Sample *sample) {
#define READ(j, driver, ...) driver##_read(j, sample, ##__VA_ARGS__);
    EACH_SENSOR(READ)
    uint16_t inputs = 0;
#define READ_SWITCH(bit, pin, high_when_active) \
    if (is_high(pin) == high_when_active) inputs |= bit;
    EACH_SWITCH(READ_SWITCH)
    sample->inputs = inputs;
}
