// Earle Philhower's core, for the RP2040 and RP2350.
#include <hardware/clocks.h>
#include <hardware/pwm.h>
#include <hardware/watchdog.h>
#include <pico/time.h>

namespace poise {
static uint32_t watchdog_mark;

struct Core : CoreDefaults<Core> {
    enum { COUNTS_PER_DUTY = 4, WATCHDOG_MS = 30 };  // which keeps the divider within its 8 bits

    static uint16_t boot_number() { return rp2040.hwrand32(); }

    static void idle() { yield(); }  // in which some USB stacks do their work

    static bool watch(uint8_t pin) {
        attachInterrupt(pin, on_edge, CHANGE);
        return pin < NUM_BANK0_GPIOS;
    }

    // analogWrite has one rate for all pins, and takes a lock that an interrupt cannot wait for.
    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        uint slice = pwm_gpio_to_slice_num(pin);
        if (!claim_line(2 * slice + pwm_gpio_to_channel(pin))) return false;  // pins 16 apart share
        pwm_set_clkdiv(slice, clock_get_hz(clk_sys) / float(1000 * COUNTS_PER_DUTY * hz));
        pwm_set_wrap(slice, 1000 * COUNTS_PER_DUTY - 1);
        hold_pwm(pin, high);
        pwm_set_enabled(slice, true);
        gpio_set_function(pin, GPIO_FUNC_PWM);
        return true;
    }

    static void write_pwm(uint8_t pin, uint16_t duty) {
        pwm_set_gpio_level(pin, duty * COUNTS_PER_DUTY);
    }

    static bool start_timer(uint16_t period_us) {
        static repeating_timer_t timer;
        auto handler = [](repeating_timer_t *) { return on_timer(), true; };
        irq_set_priority(IO_IRQ_BANK0, PICO_DEFAULT_IRQ_PRIORITY - 0x40);  // edges come first
        // A negative period runs from start to start.
        return add_repeating_timer_us(-(int64_t)period_us, handler, nullptr, &timer);
    }

    static void start_watchdog() {
        watchdog_enable(WATCHDOG_MS, true);
        watchdog_mark = watchdog_hw->scratch[4];
    }

    // An upload reboots through the watchdog, and changes that mark.
    static void feed_watchdog() {
        if (watchdog_hw->scratch[4] == watchdog_mark) watchdog_update();
    }

    static void restart() { watchdog_reboot(0, 0, 1); }

    template <class Bus>
    static void limit_i2c(Bus &bus) {
        bus.setTimeout(2);
    }
};
}  // namespace poise
