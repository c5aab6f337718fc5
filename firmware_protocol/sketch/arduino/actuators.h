// The actuators. A bridge's driver supplies NAME_start, NAME_write and NAME_cut, which an interrupt
// may call. Each takes its PWM settings and its pins, and NAME_write takes the duty before those.
#pragma once

#include "../generated/actuator_drivers.h"
#include "custom.h"
#include "pulses.h"

namespace poise {
enum { SAFE = INT16_MIN, UNSURE };  // which are no duties

static int16_t applied[MOTORS] __attribute__((unused));
static volatile bool is_cut;
static volatile bool beyond_reach;  // a custom motor with no enable pin may be running

// All that can be done from an interrupt. A custom motor may be on a bus that the main loop holds.
static void cut_drivers() {
#define CUT(m, driver, ...) driver##_cut(__VA_ARGS__);
#define DISABLE(m, j, name, enable, has_enable) \
    if (has_enable) Core::write(enable, false);
    EACH_BRIDGE(CUT)
    EACH_CUSTOM_MOTOR(DISABLE)
    is_cut = true;
}

static void cut_actuators() {
    cut_drivers();
    pulses_halt();
}

// One that fails is asked again in each pass, until it succeeds.
static void make_custom_motors_safe() {
    bool running = false;
#define MAKE_SAFE(m, j, name, enable, has_enable)                                      \
    if (applied[m] != SAFE) applied[m] = timed(j, ::name##_make_safe) ? SAFE : UNSURE; \
    running |= applied[m] != SAFE && !has_enable;
    EACH_CUSTOM_MOTOR(MAKE_SAFE)
    beyond_reach = running;
}

static inline void write_custom(uint8_t m, uint8_t j, bool (*write)(int16_t), uint8_t enable,
                                bool has_enable) {
    if (!board_driving() || applied[m] == board_output(m)) return;
    if (!has_enable) beyond_reach = true;
    applied[m] = board_output(m);
    if (!timed(j, [=] { return write(applied[m]); })) board_trip(FAULT_DEVICE_FAILED, j);
    if (has_enable && board_driving() && !is_cut) Core::write(enable, true);
}

static void update_actuators() {
    if (board_driving()) {
#define WRITE(m, driver, ...) \
    if (applied[m] != board_output(m)) driver##_write(board_output(m), __VA_ARGS__);
#define NOTE(m, ...) applied[m] = board_output(m);
#define WRITE_CUSTOM(m, j, name, ...) write_custom(m, j, ::name##_write, __VA_ARGS__);
        is_cut = false;
        EACH_BRIDGE(WRITE)
        EACH_BRIDGE(NOTE)  // after them all, as several may serve one motor
        EACH_CUSTOM_MOTOR(WRITE_CUSTOM)
    }
    if (board_driving()) return;
#define FORGET(m, ...) applied[m] = SAFE;
    if (!is_cut) cut_drivers();
    EACH_BRIDGE(FORGET)
    make_custom_motors_safe();
}

// Several take turns, so that the guards never wait for more than one pulse.
static void serve_servos() {
#if SERVOS
    static uint8_t served_ms, turn;
    const uint8_t slot_ms = SERVO_FRAME_MS / MAX_MOTORS;
    if ((uint8_t)(now_ms - served_ms) < slot_ms) return;
    served_ms = now_ms;  // making up for a late turn would bunch the pulses
    turn = (turn + 1) % MAX_MOTORS;
#define PULSE(m, pin) \
    if (turn == m) servo_pulse(m, pin);
    EACH_SERVO(PULSE)
#endif
}

static void start_actuators() {
#define START_SERVO(m, pin) start_output(pin, false);
#define START_BRIDGE(m, driver, ...) driver##_start(__VA_ARGS__);
#define START_ENABLE(m, j, name, enable, has_enable) \
    if (has_enable) start_output(enable, false);
#define BEGIN_MOTOR(m, j, name, ...) require(::name##_begin(), FAULT_DEVICE_FAILED, j);
    EACH_BRIDGE(START_BRIDGE)
    EACH_SERVO(START_SERVO)
    EACH_CUSTOM_MOTOR(START_ENABLE)
    pulses_start();
    cut_drivers();
    EACH_CUSTOM_MOTOR(BEGIN_MOTOR)
    cut_drivers();  // as a begin function may raise its enable pin
    make_custom_motors_safe();
}
}  // namespace poise
