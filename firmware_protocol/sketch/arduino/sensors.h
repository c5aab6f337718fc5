// The joints' sensors, each through its driver; and the limit switches and the e-stop.
//
// A driver supplies NAME_start(joint, pins...). One that counts supplies NAME_sample(joint, sample,
// pins...), for the timer's interrupt, and may supply NAME_on_edge(joint, pins...). An absolute one
// supplies NAME_reading(joint, pins...), for the main loop.
#pragma once

#include "../generated/sensor_drivers.h"
#include "custom.h"

namespace poise {
// What the main loop read last, and how much of that the core has been given.
static struct {
    uint16_t newest, given;
    uint8_t errors;
} slow[JOINTS] __attribute__((unused));

// One handler serves every encoder. It decodes levels, so a false interrupt counts nothing.
POISE_HANDLER void on_edge() {
#define ON_EDGE(j, driver, ...) driver##_on_edge(j, __VA_ARGS__);
    EACH_EDGE_SENSOR(ON_EDGE)
}

static void start_sensors() {
#define PULL_UP(pin) pinMode(pin, INPUT_PULLUP);
#define PULL_UP_SWITCH(bit, pin, high_when_active) PULL_UP(pin)
#define START(j, driver, ...) driver##_start(j, ##__VA_ARGS__);
#define WATCH(pin) require(Core::watch(pin), FAULT_BAD_PIN, pin);
#define BEGIN_SENSOR(j, name) require(::name##_begin(), FAULT_DEVICE_FAILED, j);
    EACH_PULLED_UP_PIN(PULL_UP)
    EACH_SWITCH(PULL_UP_SWITCH)
    delay(1);  // the pull-ups are weak, and cables take time to charge
    EACH_COUNTER(START)
    EACH_ABSOLUTE_SENSOR(START)
    EACH_EDGE_PIN(WATCH)
#if PITCH_JOINTS
    start_bus();
#endif
    EACH_CUSTOM_SENSOR(BEGIN_SENSOR)
}

static POISE_INLINE void sample_pins(Sample *sample) {
#define SAMPLE(j, driver, ...) driver##_sample(j, sample, ##__VA_ARGS__);
#define READ_SWITCH(bit, pin, high_when_active) \
    if (Core::read(pin) == high_when_active) inputs |= bit;
    uint16_t inputs = 0;
    EACH_COUNTER(SAMPLE)
    EACH_SWITCH(READ_SWITCH)
    sample->inputs = inputs;
}

static inline void read_custom(uint8_t j, bool (*read)(int32_t &)) {
    int32_t counts = 0;
    if (timed(j, [&] { return read(counts); })) {
        slow[j].newest = (uint16_t)counts;
    } else {
        slow[j].errors++;
    }
}

static void read_slow_sensors() {
#define READ_ABSOLUTE(j, driver, ...) slow[j].newest = driver##_reading(j, ##__VA_ARGS__);
#define READ_CUSTOM(j, name) read_custom(j, ::name##_read);
    EACH_ABSOLUTE_SENSOR(READ_ABSOLUTE)
    EACH_CUSTOM_SENSOR(READ_CUSTOM)
#if PITCH_JOINTS
    imu_serve();
#endif
}

// Those readings belong to the newest of the samples that are waiting. In the earlier ones, the
// core predicts an absolute sensor, and a custom one is given an even share of its move.
static void complete_sample(Sample *sample, uint8_t waiting) {
    (void)sample, (void)waiting;
#define GIVE_ABSOLUTE(j, ...) sample->counts[j] = waiting > 1 ? READING_PENDING : slow[j].newest;
#define GIVE_CUSTOM(j, name)                                                                  \
    sample->counts[j] = slow[j].given += (int16_t)(slow[j].newest - slow[j].given) / waiting; \
    sample->encoder_errors[j] = slow[j].errors;
    EACH_ABSOLUTE_SENSOR(GIVE_ABSOLUTE)
    EACH_CUSTOM_SENSOR(GIVE_CUSTOM)
}
}  // namespace poise
