// STM32duino, from version 2.
#include <IWatchdog.h>

namespace poise {
static struct {
    HardwareTimer *timer;
    uint8_t pin, channel;
} pwm_outputs[16];
static uint8_t pwm_count;
static uint16_t boots __attribute__((section(".noinit")));  // which start-up code leaves alone

struct Core : CoreDefaults<Core> {
    enum { WATCHDOG_US = 30000 };

    static uint16_t boot_number() { return ++boots; }

    // PA3 and PB3, say, share an interrupt, and the later would take it from the earlier.
    static bool watch(uint8_t pin) {
        PinName name = digitalPinToPinName(pin);
        if (name == NC || !claim_line(STM_PIN(name))) return false;
        attachInterrupt(pin, on_edge, CHANGE);
        return true;
    }

    static HardwareTimer *owner_of(TIM_TypeDef *instance) {
        auto *handle = HardwareTimer_Handle[get_timer_index(instance)];
        return handle ? (HardwareTimer *)handle->__this : nullptr;
    }

    // analogWrite has one rate for all pins, and gives a steady voltage on those that have a DAC.
    static bool start_pwm(uint8_t pin, uint16_t hz, bool high) {
        PinName name = digitalPinToPinName(pin);
        auto *instance = (TIM_TypeDef *)pinmap_peripheral(name, PinMap_TIM);
        if (!instance) return false;
        HardwareTimer *timer =
            owner_of(instance) ? owner_of(instance) : new HardwareTimer(instance);
        uint8_t channel = STM_PIN_CHANNEL(pinmap_function(name, PinMap_TIM));
        if (timer->getMode(channel) == TIMER_OUTPUT_COMPARE_PWM1) return false;  // another pin's
        pwm_outputs[pwm_count++] = {timer, pin, channel};
        timer->setMode(channel, TIMER_OUTPUT_COMPARE_PWM1, name);
        timer->setOverflow(hz, HERTZ_FORMAT);
        hold_pwm(pin, high);
        timer->resume();
        return true;
    }

    static void write_pwm(uint8_t pin, uint16_t duty) {
        for (auto *output = pwm_outputs; output < pwm_outputs + pwm_count; output++) {
            if (output->pin != pin) continue;
            uint32_t ticks = (output->timer->getOverflow() * duty + 500) / 1000;
            output->timer->setCaptureCompare(output->channel, ticks);
        }
    }

    // The first that neither a motor nor a library has taken.
    static bool start_timer(uint16_t period_us) {
        TIM_TypeDef *const instances[] = {
            TIMER_SERVO,
            TIMER_TONE,
#ifdef TIM4_BASE
            TIM4,
#endif
#ifdef TIM1_BASE
            TIM1,
#endif
        };
        for (TIM_TypeDef *instance : instances) {
            if (owner_of(instance)) continue;
            HardwareTimer *timer = new HardwareTimer(instance);
            timer->setOverflow(period_us, MICROSEC_FORMAT);
            timer->attachInterrupt(on_timer);
            timer->resume();
            return true;
        }
        return false;
    }

    static void start_watchdog() { IWatchdog.begin(WATCHDOG_US); }
    static void feed_watchdog() { IWatchdog.reload(); }
    static void restart() { NVIC_SystemReset(); }
};
}  // namespace poise
