// An Uno R4, after Arduino's Renesas core. The Minima's USB waits for ever. The WiFi's UART, with
// NO_USB, has no buffer, and leaves availableForWrite at 0.
#define ARDUINO_ARCH_RENESAS

#ifdef NO_USB
inline Quirks quirks = {
    .usb = false, .buffer_bytes = 2, .stated_room = 0, .keeps_level = false, .shares_lines = true};
#else
inline Quirks quirks = {.buffer_bytes = 256, .keeps_level = false, .shares_lines = true};
#endif
inline void follow_registers() {}
inline bool is_watchdog_reset_in_progress_for_upload __attribute__((used));

struct WireDouble : WireBase {
    WireDouble() { timeout_us = 100000; }
    void setWireTimeout(uint32_t us) { timeout_us = us; }
};

enum { PINS_COUNT = 20, PIN_CFG_REQ_INTERRUPT, PIN_CFG_REQ_PWM, TIMER_MODE_PERIODIC, HAS = 256 };
#define GET_CHANNEL(config) ((config) % HAS)
struct PinConfigs {
    uint16_t first;
    uint16_t operator[](int) { return first; }
};

inline PinConfigs getPinCfgs(uint8_t pin, int wanted) {
    if (wanted == PIN_CFG_REQ_PWM) return {uint16_t(has_pwm(pin) ? HAS + pin / 2 : 0)};
    return {uint16_t(pin == 7 ? 0 : HAS + pin % 16)};
}

struct timer_callback_args_t {};
inline bool used_timers[8];

struct FspTimer {
    uint32_t period;
    void (*handler)(timer_callback_args_t *);

    static int8_t get_available_timer(uint8_t &type, bool) { return type = 0, 7; }
    static void force_use_of_pwm_reserved_timer() {}
    bool begin(int, uint8_t, uint8_t, float hz, float, void (*given)(timer_callback_args_t *)) {
        return period = 48e6f / hz + 0.5f, handler = given, true;
    }
    bool setup_overflow_irq(uint8_t) { return true; }
    bool open() { return true; }
    bool start() {
        static auto given = handler;
        return start_timer(period / 48, [] { given(nullptr); }), true;
    }
    uint32_t get_period_raw() { return period; }
};

struct PwmOut {
    uint8_t pin;
    FspTimer timer;

    PwmOut(uint8_t number) : pin(number) {}
    bool begin(float hz, float) {
        refuse(used_timers[pin / 2], "a second PwmOut on a timer");
        machine.pins[pin].hz = hz;
        return used_timers[pin / 2] = timer.begin(0, 0, 0, hz, 0, nullptr);
    }
    FspTimer *get_timer() { return &timer; }
    void pulseWidth_raw(int counts) { modulate(pin, counts, timer.period); }
};

inline struct {
    void begin(uint32_t ms) { start_watchdog(1000 * ms); }
    void refresh() { feed(); }
} WDT;
#define NVIC_SystemReset reset_chip
