// A PWM pin's own level is always the one that brakes, and its timer overrides that level only
// while the motor is driven. So braking takes effect at once, and needs no working timer.
#include "../pin.h"

INLINE void tb6612_write(int16_t duty, Channel channel, Pin pwm, Pin in1, Pin in2) {
    if (duty == 0) {  // both high, because both low lets a TB6612 coast
        set_level(in1, true);
        set_level(in2, true);
        set_level(pwm, !channel.inverted);
        disconnect(channel);
    } else {
        modulate(channel, duty > 0 ? duty : -duty);
        set_level(in1, duty > 0);
        set_level(in2, duty < 0);
    }
}

INLINE void pwm_dir_write(int16_t duty, Channel channel, Pin pwm, Pin dir) {
    if (duty == 0) {
        set_level(pwm, channel.inverted);
        disconnect(channel);
    } else {
        modulate(channel, duty > 0 ? duty : -duty);
        set_level(dir, duty > 0);
    }
}

// One input stays high and the other goes low to drive, so the motor brakes between pulses.
INLINE void two_pwm_write(int16_t duty, Channel first, Channel second, Pin in1, Pin in2) {
    set_level(in1, !first.inverted);
    set_level(in2, !second.inverted);
    if (duty >= 0) disconnect(first);
    if (duty <= 0) disconnect(second);
    if (duty > 0) modulate(second, FULL_DUTY - duty);
    if (duty < 0) modulate(first, FULL_DUTY + duty);
}

#define l298n_write tb6612_write
#define l298n_make_safe tb6612_make_safe
#define tb6612_make_safe(...) tb6612_write(0, __VA_ARGS__)
#define pwm_dir_make_safe(...) pwm_dir_write(0, __VA_ARGS__)
#define two_pwm_make_safe(...) two_pwm_write(0, __VA_ARGS__)
