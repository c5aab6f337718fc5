// A PWM pin's own level is always the one that brakes, and its timer overrides that level only
// while the motor is driven. So braking takes effect at once, and needs no working timer.
#include "../pin.h"

INLINE void pulse(Channel channel, uint16_t duty, bool inverted) {
    modulate(channel, inverted ? FULL_DUTY - duty : duty);
}

INLINE void tb6612_write(int16_t duty, Channel channel, Pin pwm, Pin in1, Pin in2, bool inverted) {
    if (duty == 0) {  // both high, because both low lets a TB6612 coast
        set_level(in1, true);
        set_level(in2, true);
        set_level(pwm, !inverted);
        disconnect(channel);
    } else {
        pulse(channel, duty > 0 ? duty : -duty, inverted);
        set_level(in1, duty > 0);
        set_level(in2, duty < 0);
    }
}

INLINE void pwm_dir_write(int16_t duty, Channel channel, Pin pwm, Pin dir, bool inverted) {
    if (duty == 0) {
        set_level(pwm, inverted);
        disconnect(channel);
    } else {
        pulse(channel, duty > 0 ? duty : -duty, inverted);
        set_level(dir, duty > 0);
    }
}

// One input stays high and the other goes low to drive, so the motor brakes between pulses.
INLINE void two_pwm_write(int16_t duty, Channel first, Channel second, Pin in1, Pin in2,
                          bool inverted) {
    set_level(in1, !inverted);
    set_level(in2, !inverted);
    if (duty >= 0) disconnect(first);
    if (duty <= 0) disconnect(second);
    if (duty > 0) pulse(second, FULL_DUTY - duty, inverted);
    if (duty < 0) pulse(first, FULL_DUTY + duty, inverted);
}

#define l298n_write tb6612_write
#define l298n_make_safe tb6612_make_safe
#define tb6612_make_safe(...) tb6612_write(0, __VA_ARGS__)
#define pwm_dir_make_safe(...) pwm_dir_write(0, __VA_ARGS__)
#define two_pwm_make_safe(...) two_pwm_write(0, __VA_ARGS__)
