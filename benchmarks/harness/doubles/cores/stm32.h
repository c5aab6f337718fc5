// An STM32 on its own USB, after STM32duino. A write waits for as long as the port is open.
#define ARDUINO_ARCH_STM32

inline Quirks quirks = {.buffer_bytes = 127, .shares_lines = true, .analog_us = 100};
inline void follow_registers() {}

struct WireDouble : WireBase {
    WireDouble() { timeout_us = 100000; }  // which only a build flag changes
};

enum PinName { NC = 255 };
enum { PinMap_TIM, TIMER_OUTPUT_COMPARE_PWM1, HERTZ_FORMAT, MICROSEC_FORMAT, TIMER_MHZ = 72 };
#define STM_PIN(name) ((name) % 16)
#define STM_PIN_CHANNEL(function) (function)
inline PinName digitalPinToPinName(uint8_t pin) { return pin < PINS ? PinName(pin) : NC; }

inline struct TIM_TypeDef {
} timers[4];
#define TIMER_SERVO (&timers[2])  // which has pin 9, too
#define TIMER_TONE (&timers[3])
inline int get_timer_index(TIM_TypeDef *instance) { return instance - timers; }
inline void *pinmap_peripheral(PinName pin, int) {
    return has_pwm(pin) ? &timers[pin / 4] : nullptr;
}
inline uint32_t pinmap_function(PinName pin, int) { return 1 + pin % 4; }

inline struct TimerHandle {
    void *__this;
} *HardwareTimer_Handle[4];

struct HardwareTimer {
    TimerHandle handle = {this};
    uint32_t ticks = 0, prescaler = 1;
    uint8_t pins[5] = {};
    void (*handler)() = nullptr;

    HardwareTimer(TIM_TypeDef *instance) {
        refuse_in_interrupt("new");
        refuse(HardwareTimer_Handle[get_timer_index(instance)], "two owners of a timer");
        HardwareTimer_Handle[get_timer_index(instance)] = &handle;
    }
    int getMode(uint32_t channel) { return pins[channel] ? TIMER_OUTPUT_COMPARE_PWM1 : 0; }
    void setMode(uint32_t channel, int, PinName pin) { pins[channel] = pin; }
    void setOverflow(uint32_t value, int format) {
        uint32_t cycles = format == HERTZ_FORMAT ? TIMER_MHZ * 1000000 / value : TIMER_MHZ * value;
        ticks = cycles / (prescaler = cycles / 0x10000 + 1);
    }
    uint32_t getOverflow() { return ticks; }
    void setCaptureCompare(uint32_t channel, uint32_t compare) {
        machine.pins[pins[channel]].hz = TIMER_MHZ * 1000000 / prescaler / ticks;
        modulate(pins[channel], compare, ticks);
    }
    void attachInterrupt(void (*given)()) { handler = given; }
    void resume() {
        if (handler) start_timer(ticks * prescaler / TIMER_MHZ, handler);
    }
};

inline struct {
    void begin(uint32_t us) { start_watchdog(us); }
    void reload() { feed(); }
} IWatchdog;
#define NVIC_SystemReset reset_chip
