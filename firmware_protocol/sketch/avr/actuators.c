// A driver supplies NAME_write(duty, channels..., pins...) and NAME_make_safe(channels...,
// pins...).
#include "actuators.h"

#include "../generated/actuator_drivers.h"
#include "pin.h"
#include "pulses.h"

#if BRIDGES
enum { SAFE = INT16_MIN };  // which is no duty

static int16_t applied[BRIDGES];
#endif
static bool is_safe;

static void make_drivers_safe(void) {
#define MAKE_SAFE(n, m, driver, ...) applied[n] = SAFE, driver##_make_safe(__VA_ARGS__);
    EACH_ACTUATOR(MAKE_SAFE)
    is_safe = true;
}

void actuators_make_safe(void) {
    make_drivers_safe();
    pulses_halt();
}

void actuators_update(void) {
#define WRITE(n, m, driver, ...) \
    if (applied[n] != board_output(m)) driver##_write(applied[n] = board_output(m), __VA_ARGS__);
    if (board_driving()) {
        is_safe = false;
        EACH_ACTUATOR(WRITE)
    } else if (!is_safe) {
        make_drivers_safe();
    }
}

void servos_update(void) {
#define PULSE(m, driver, ...) servo_write(board_pulse_us(m), __VA_ARGS__);
    EACH_SERVO(PULSE)
}

void actuators_start(void) {
    make_drivers_safe();
    pulses_start();
#define MAKE_OUTPUT(pin) make_output(pin);
    EACH_OUTPUT_PIN(MAKE_OUTPUT)
    START_PWM_TIMERS();
}
