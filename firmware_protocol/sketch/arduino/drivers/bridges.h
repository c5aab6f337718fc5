// H-bridges. Each brakes at a duty of zero, and when it is cut.
#pragma once

#include "../port.h"

namespace poise {
struct Pwm {
    uint16_t hz;
    bool inverted;

    void start(uint8_t pin, bool on) const {
        start_output(pin, on != inverted);
        require(Core::start_pwm(pin, hz, on != inverted), FAULT_BAD_PIN, pin);
    }
    void hold(uint8_t pin, bool on) const { Core::hold_pwm(pin, on != inverted); }
    void write(uint8_t pin, int16_t duty) const {
        Core::write_pwm(pin, inverted ? FULL_DUTY - duty : duty);
    }
};

static inline void tb6612_start(Pwm rate, uint8_t pwm, uint8_t in1, uint8_t in2) {
    rate.start(pwm, false);
    start_output(in1, true);
    start_output(in2, true);
}

// Both high, because both low lets a TB6612 coast.
static inline void tb6612_cut(Pwm rate, uint8_t pwm, uint8_t in1, uint8_t in2) {
    Core::write(in1, true);
    Core::write(in2, true);
    rate.hold(pwm, true);
}

static inline void tb6612_write(int16_t duty, Pwm rate, uint8_t pwm, uint8_t in1, uint8_t in2) {
    if (duty == 0) return tb6612_cut(rate, pwm, in1, in2);
    rate.write(pwm, duty > 0 ? duty : -duty);
    Core::write(in1, duty > 0);
    Core::write(in2, duty < 0);
}

#define l298n_start tb6612_start
#define l298n_cut tb6612_cut
#define l298n_write tb6612_write

static inline void pwm_dir_start(Pwm rate, uint8_t pwm, uint8_t dir) {
    rate.start(pwm, false);
    start_output(dir, false);
}

static inline void pwm_dir_cut(Pwm rate, uint8_t pwm, uint8_t) { rate.hold(pwm, false); }

static inline void pwm_dir_write(int16_t duty, Pwm rate, uint8_t pwm, uint8_t dir) {
    rate.write(pwm, duty > 0 ? duty : -duty);
    if (duty) Core::write(dir, duty > 0);
}

// Both off at first, as one alone would drive the motor for as long as the other takes to start.
static inline void two_pwm_start(Pwm rate, uint8_t in1, uint8_t in2) {
    rate.start(in1, false);
    rate.start(in2, false);
}

static inline void two_pwm_cut(Pwm rate, uint8_t in1, uint8_t in2) {
    rate.hold(in1, true);
    rate.hold(in2, true);
}

// One input stays on and the other goes off to drive, so the motor brakes between pulses.
static inline void two_pwm_write(int16_t duty, Pwm rate, uint8_t in1, uint8_t in2) {
    rate.write(in1, duty < 0 ? FULL_DUTY + duty : FULL_DUTY);
    rate.write(in2, duty > 0 ? FULL_DUTY - duty : FULL_DUTY);
}
}  // namespace poise
