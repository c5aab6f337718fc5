// An ESP32-S3 on its own USB, after version 3 of Espressif's core.
#define ARDUINO_ARCH_ESP32
#define ESP_ARDUINO_VERSION_MAJOR 3
#define ARDUINO_ISR_ATTR
#define SOC_LEDC_CHANNEL_NUM 8
#define abort reset_chip

inline Quirks quirks = {
    .buffer_bytes = 256, .blocks_ms = 100, .keeps_level = false, .analog_us = 90};
inline void follow_registers() {
    if (machine.interrupts_on) start_watchdog(300000);  // the system's own tick feeds this one
}

struct WireDouble : WireBase {
    WireDouble() { timeout_us = 50000; }
    void setTimeOut(uint16_t ms) { timeout_us = 1000 * ms; }
};

inline uint32_t esp_random() { return 0x5EED; }
inline void esp_task_wdt_deinit() {}
inline int digitalPinToGPIONumber(uint8_t pin) { return pin; }
inline bool digitalPinIsValid(int pin) { return pin < 22; }
inline bool digitalPinCanOutput(int pin) { return pin < 22; }

enum ledc_mode_t { LEDC_LOW_SPEED_MODE };
enum ledc_channel_t { LEDC_CHANNEL_0, LEDC_CHANNEL_7 = 7 };
inline uint8_t ledc_pins[SOC_LEDC_CHANNEL_NUM], ledc_bits;

inline bool ledcAttachChannel(uint8_t pin, uint32_t hz, uint8_t bits, uint8_t channel) {
    if (channel >= SOC_LEDC_CHANNEL_NUM || hz << bits > 40000000) return false;
    ledc_pins[channel] = pin, ledc_bits = bits, machine.pins[pin].hz = hz;
    return modulate(pin, 0, 1), true;
}

inline void ledcWrite(uint8_t pin, uint32_t duty) {
    refuse_in_interrupt("ledcWrite");
    modulate(pin, duty + (duty + 1 == 1u << ledc_bits), 1 << ledc_bits);
}

inline void ledc_stop(ledc_mode_t, ledc_channel_t channel, uint32_t level) {
    modulate(ledc_pins[channel], level, 1);
}

struct hw_timer_t {
    uint32_t hz;
    void (*handler)();
};
inline hw_timer_t *timerBegin(uint32_t hz) { return new hw_timer_t{hz, nullptr}; }
inline void timerAttachInterrupt(hw_timer_t *timer, void (*handler)()) { timer->handler = handler; }
inline void timerWrite(hw_timer_t *, uint64_t) {}
inline void timerAlarm(hw_timer_t *timer, uint64_t counts, bool repeats, uint64_t) {
    if (repeats) start_timer(counts * 1000000 / timer->hz, timer->handler);
}
