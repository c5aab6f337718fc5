// Step pulses. Each millisecond has equal slots, in each of which a stepper may get one.
#pragma once

#include "port.h"

namespace poise {
#if STEPPERS
static const int32_t WHOLE_STEP = (int32_t)POISE_SLOTS_PER_MS << RATE_SHIFT;

static struct Train {
    volatile int32_t wanted_rate, slowing, rate;
    int32_t phase;
    uint16_t count;
    bool forwards;
} trains[MOTORS];
static volatile bool halted;

static void pulses_start() {
#define START_STEPPER(m, joint, step, dir, enable, has_enable, enable_high) \
    if (has_enable) start_output(enable, !enable_high);                     \
    start_output(step, false), start_output(dir, false);
    EACH_STEPPER(START_STEPPER)
}

// From the main loop, after the board's steps.
static void pulses_update() {
    bool moving = false;
#define UPDATE(m, joint, step, dir, enable, has_enable, enable_high)          \
    {                                                                         \
        int32_t rate = board_step_rate(m), slowing = board_step_slowing(m);   \
        noInterrupts();                                                       \
        trains[m].wanted_rate = rate, trains[m].slowing = slowing;            \
        moving |= rate || trains[m].rate;                                     \
        interrupts();                                                         \
        if (has_enable) Core::write(enable, board_holding(m) == enable_high); \
    }
    EACH_STEPPER(UPDATE)
    if (!moving) halted = false;  // no sooner, as a board that hung still has its old rates
}

// From any interrupt: ramps down, with no help from the main loop.
static void pulses_halt() { halted = true; }

static POISE_INLINE void pulses_tick() {
#define PLAN(m, ...)                                                       \
    {                                                                      \
        int32_t rate = trains[m].rate, most = trains[m].slowing;           \
        rate = rate > most ? rate - most : rate < -most ? rate + most : 0; \
        trains[m].rate = halted ? rate : trains[m].wanted_rate;            \
    }
    EACH_STEPPER(PLAN)
}

// A change of DIR takes a slot of its own, and so has settled by the next.
static POISE_INLINE bool raise_step(Train &train, uint8_t step, uint8_t dir) {
    int32_t phase = train.phase += train.rate;
    bool forwards = phase >= WHOLE_STEP;
    if (!forwards && phase >= 0) return false;
    if (forwards != train.forwards) return Core::write(dir, train.forwards = forwards), false;
    Core::write(step, true);
    train.phase = forwards ? phase - WHOLE_STEP : phase + WHOLE_STEP;
    train.count += forwards ? 1 : -1;
    return true;
}

static POISE_INLINE void pulses_slot() {
    bool raised = false;
#define RAISE(m, joint, step, dir, ...) raised |= raise_step(trains[m], step, dir);
#define LOWER(m, joint, step, ...) Core::write(step, false);
    EACH_STEPPER(RAISE)
    if (!raised) return;
    delayMicroseconds(POISE_LONGEST_PULSE_US);
    EACH_STEPPER(LOWER)
}
#else
static void pulses_start() {}
static void pulses_update() {}
static void pulses_halt() {}
static void pulses_tick() {}
static void pulses_slot() {}
#endif
}  // namespace poise
