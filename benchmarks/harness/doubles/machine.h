// The chip under a test double: its time, pins, timer and watchdog.
#pragma once

enum : uint32_t { PINS = 48, FLOATING = 0xFFFF, FOREVER = 1u << 30 };

// How a core misbehaves.
struct Quirks {
    bool usb = true;
    uint32_t buffer_bytes = 64;
    uint32_t blocks_ms = FOREVER;  // for which a write waits for room
    int stated_room = -1;          // what availableForWrite gives, if that is a constant
    bool needs_flush = false;      // or else a part of a packet waits 5 ms
    bool keeps_level = true;       // that a pin was given before it became an output
    bool shares_lines = false;     // pins 16 apart have one interrupt, and the later takes it
    uint32_t analog_us = 20;
};

struct PinState {
    bool output, level, outside;
    bool modulated;
    uint16_t duty, hz;
    void (*handler)();
};

struct Machine {
    uint64_t now_us;
    bool interrupts_on = true, in_interrupt, flushed;
    PinState pins[PINS];
    void (*timer_handler)();
    uint32_t timer_us, watchdog_us;
    uint64_t timer_due_us, fed_at_us;
    uint32_t unsent_bytes;
    int32_t custom_duty;  // which a devices.cpp may set, for the test to see
    int analog_bits = 10;
};

inline Machine machine;

void spend(uint32_t us);  // in which interrupts run
void start_timer(uint32_t period_us, void (*handler)());
[[noreturn]] void reset_chip();
void refuse(bool wrong, const char *what);
inline void refuse_in_interrupt(const char *what) { refuse(machine.in_interrupt, what); }
inline void feed() { machine.fed_at_us = machine.now_us; }
inline void start_watchdog(uint32_t us) { machine.watchdog_us = us, feed(); }
inline bool has_pwm(uint8_t pin) {
    return pin == 3 || pin == 5 || pin == 6 || (pin >= 9 && pin <= 11);
}

inline void modulate(uint8_t pin, uint64_t high, uint64_t period) {
    machine.pins[pin].modulated = machine.pins[pin].output = true;
    machine.pins[pin].duty = high >= period ? 1000 : (1000 * high + period / 2) / period;
}
