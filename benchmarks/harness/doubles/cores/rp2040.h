// A Pico, after Earle Philhower's core and the Pico SDK.
#define ARDUINO_ARCH_RP2040

inline Quirks quirks = {.buffer_bytes = 256, .blocks_ms = 1000, .keeps_level = false};
inline void follow_registers() {}

struct WireDouble : WireBase {
    WireDouble() { timeout_us = 1000000; }
    void setTimeout(uint32_t ms) { timeout_us = 1000 * ms; }
};

typedef unsigned int uint;
enum {
    NUM_BANK0_GPIOS = 30,
    clk_sys,
    GPIO_FUNC_PWM,
    IO_IRQ_BANK0,
    PICO_DEFAULT_IRQ_PRIORITY = 128
};
inline struct {
    uint32_t hwrand32() { return 0x5EED; }
} rp2040;
inline uint32_t clock_get_hz(int) { return 133000000; }
inline void irq_set_priority(int, uint8_t) {}

inline struct {
    float divider;
    uint16_t wrap, levels[2];
} slices[8];
inline uint pwm_gpio_to_slice_num(uint pin) { return pin / 2 % 8; }
inline uint pwm_gpio_to_channel(uint pin) { return pin % 2; }
inline void pwm_set_wrap(uint slice, uint16_t wrap) { slices[slice].wrap = wrap; }
inline void pwm_set_enabled(uint, bool) {}

inline void pwm_set_clkdiv(uint slice, float divider) {
    refuse(divider < 1 || divider >= 256, "a divider beyond its 8 bits");
    slices[slice].divider = divider;
}

inline void gpio_set_function(uint pin, int) {
    auto &slice = slices[pwm_gpio_to_slice_num(pin)];
    machine.pins[pin].hz = clock_get_hz(clk_sys) / slice.divider / (slice.wrap + 1) + 0.5f;
    modulate(pin, slice.levels[pin % 2], slice.wrap + 1);
}

inline void pwm_set_gpio_level(uint pin, uint16_t level) {
    slices[pwm_gpio_to_slice_num(pin)].levels[pin % 2] = level;
    if (machine.pins[pin].modulated) gpio_set_function(pin, GPIO_FUNC_PWM);
}

struct repeating_timer_t {};
inline bool add_repeating_timer_us(int64_t us, bool (*handler)(repeating_timer_t *), void *,
                                   repeating_timer_t *) {
    static auto repeated = handler;
    // A positive delay runs from the handler's end.
    start_timer(us < 0 ? -us : us + 30, [] { refuse(!repeated(nullptr), "an end to the timer"); });
    return true;
}

inline struct {
    uint32_t scratch[8];
} watchdog_hw[1];
inline void watchdog_enable(uint32_t ms, bool) { start_watchdog(1000 * ms); }
inline void watchdog_update() { feed(); }
inline void watchdog_reboot(uint32_t, uint32_t, uint32_t ms) {
    watchdog_hw->scratch[4]++;
    start_watchdog(1000 * ms);
}
