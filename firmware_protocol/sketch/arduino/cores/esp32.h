// Espressif's core, from version 3. The handlers use no floating point, which would panic.
#include <driver/ledc.h>
#include <esp_random.h>
#include <esp_task_wdt.h>

#if ESP_ARDUINO_VERSION_MAJOR < 3
#error "Poise needs version 3 or later of the esp32 core; update it in the Boards Manager."
#endif

#define POISE_HANDLER ARDUINO_ISR_ATTR  // in IRAM, if the core runs handlers while flash is busy

namespace poise {
static uint8_t pwm_pins[16], pwm_count;  // by LEDC channel
static volatile bool was_fed;

struct Core : CoreDefaults<Core> {
    enum { PWM_BITS = 10, WATCHDOG_MS = 30 };

    static uint16_t boot_number() { return esp_random(); }

    static bool may_drive(uint8_t pin) {
#if CONFIG_IDF_TARGET_ESP32  // these pulse at boot, choose how it boots, serve flash, or only read
        return !(pin <= 1 || pin == 3 || (pin >= 5 && pin <= 12) || pin == 14 || pin == 15 ||
                 pin >= 34);
#else
        return digitalPinCanOutput(digitalPinToGPIONumber(pin));
#endif
    }

    static bool watch(uint8_t pin) {
        attachInterrupt(pin, on_edge, CHANGE);
        return digitalPinIsValid(digitalPinToGPIONumber(pin));
    }

    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        if (!ledcAttachChannel(pin, hz, PWM_BITS, pwm_count)) return false;
        pwm_pins[pwm_count++] = pin;
        hold_pwm(pin, high);
        return true;
    }

    static void write_pwm(uint8_t pin, uint16_t duty) {
        ledcWrite(pin, (duty * ((1 << PWM_BITS) - 1) + 500) / 1000);
    }

    // ledcWrite may take a lock, and digitalWrite ignores a pin that has PWM.
    static void hold_pwm(uint8_t pin, bool high) {
        for (uint8_t n = 0; n < pwm_count; n++) {
            if (pwm_pins[n] != pin) continue;
            ledc_stop(ledc_mode_t(n / SOC_LEDC_CHANNEL_NUM),
                      ledc_channel_t(n % SOC_LEDC_CHANNEL_NUM), high);
        }
    }

    static bool start_timer(uint16_t period_us) {
        hw_timer_t *timer = timerBegin(1000000);
        if (!timer) return false;
        timerAttachInterrupt(timer, on_timer);
        timerWrite(timer, 0);
        timerAlarm(timer, period_us, true, 0);
        return true;
    }

    // The task watchdog waits 5 s, and wants the idle task to run, which a single core never lets
    // it. The interrupt watchdog resets a chip whose interrupts stop, and idle() one whose timer
    // does.
    static void start_watchdog() { esp_task_wdt_deinit(); }

    static POISE_INLINE void feed_watchdog() { was_fed = true; }

    static void idle() {
        static uint32_t fed_at_ms = millis();
        uint32_t now_ms = millis();
        if (was_fed) fed_at_ms = now_ms, was_fed = false;
        if (now_ms - fed_at_ms > WATCHDOG_MS) restart();
    }

    static void restart() { abort(); }  // esp_restart() is not for interrupts

    template <class Bus>
    static void limit_i2c(Bus &bus) {
        bus.setTimeOut(2);
    }
};
}  // namespace poise
