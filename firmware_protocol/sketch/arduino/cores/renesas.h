// Arduino's Renesas core: the Uno R4 and its kind.
#include <FspTimer.h>
#include <WDT.h>
#include <pwm.h>

extern bool is_watchdog_reset_in_progress_for_upload;

namespace poise {
static struct {
    PwmOut *out;
    uint8_t pin;
} pwm_outputs[16];
static uint8_t pwm_count;
static uint16_t boots __attribute__((section(".noinit")));  // which start-up code leaves alone

struct Core : CoreDefaults<Core> {
    enum { WATCHDOG_MS = 30, BELOW_EDGES = 13, FIRST_TIMER_LINE = 16 };

    static uint16_t boot_number() { return ++boots; }

    static bool watch(uint8_t pin) {
        uint16_t line = pin < PINS_COUNT ? getPinCfgs(pin, PIN_CFG_REQ_INTERRUPT)[0] : 0;
        if (!line || !claim_line(GET_CHANNEL(line))) return false;
        attachInterrupt(pin, on_edge, CHANGE);
        return true;
    }

    // analogWrite is fixed at 490 Hz. A second PwmOut on one timer would follow a null pointer.
    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        uint16_t timer = pin < PINS_COUNT ? getPinCfgs(pin, PIN_CFG_REQ_PWM)[0] : 0;
        if (!timer || !claim_line(FIRST_TIMER_LINE + GET_CHANNEL(timer))) return false;
        PwmOut *out = new PwmOut(pin);
        if (!out->begin((float)hz, 0.0f)) return false;
        pwm_outputs[pwm_count++] = {out, pin};
        hold_pwm(pin, high);
        return true;
    }

    static void write_pwm(uint8_t pin, uint16_t duty) {
        for (auto *output = pwm_outputs; output < pwm_outputs + pwm_count; output++) {
            if (output->pin != pin) continue;
            PwmOut *out = output->out;
            out->pulseWidth_raw(((uint64_t)out->get_timer()->get_period_raw() * duty + 500) / 1000);
        }
    }

    static bool start_timer(uint16_t period_us) {
        static FspTimer timer;
        uint8_t type;
        int8_t channel = FspTimer::get_available_timer(type, true);
        FspTimer::force_use_of_pwm_reserved_timer();
        auto handler = [](timer_callback_args_t *) { on_timer(); };
        return channel >= 0 &&
               timer.begin(TIMER_MODE_PERIODIC, type, channel, 1e6f / period_us, 0.0f, handler) &&
               timer.setup_overflow_irq(BELOW_EDGES) && timer.open() && timer.start();
    }

    static void start_watchdog() { WDT.begin(WATCHDOG_MS); }
    static void restart() { NVIC_SystemReset(); }

#ifdef NO_USB
    static void feed_watchdog() { WDT.refresh(); }

    // The R4 WiFi's UART has no buffer, so a write always waits. This much takes half a
    // millisecond.
    static int serial_room() { return 1 + POISE_BAUD / 25000; }
#else
    static void feed_watchdog() {
        if (!is_watchdog_reset_in_progress_for_upload) WDT.refresh();
    }
#endif

    template <class Bus>
    static void limit_i2c(Bus &bus) {
        bus.setWireTimeout(1000);
    }
};
}  // namespace poise
