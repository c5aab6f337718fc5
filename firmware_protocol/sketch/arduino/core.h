// All that differs between Arduino cores. Each has one header in `cores`, which defines `Core`.
// Nothing here may wait. A function that gives false has found a pin or timer that cannot serve.
//
//     static uint16_t boot_number();                  another after each reset
//     static bool start_timer(uint16_t period_us);    calls on_timer() from its interrupt
//     static bool watch(uint8_t pin);                 calls on_edge() from one, at every change
//     static bool start_pwm(uint8_t pin, uint16_t hz, bool high);   held at that level
//     static void write_pwm(uint8_t pin, uint16_t duty);            in thousandths
//     static void start_watchdog();                   resets the chip soon after its last meal
//     static void feed_watchdog();                    from the timer's interrupt
//     static void restart();                          likewise; it may return meanwhile
//
// CoreDefaults has the rest, which a core replaces where the Arduino API falls short.
#pragma once

#include <Arduino.h>

#include "../generated/pins.h"

#define POISE_INLINE inline __attribute__((always_inline))

namespace poise {
void on_timer();
void on_edge();
bool has_work();

template <class Core>
struct CoreDefaults {
    static void start() {}  // before all else
    static void idle() {}   // after each pass of the main loop. It may sleep unless has_work()

    static POISE_INLINE bool read(uint8_t pin) { return digitalRead(pin) == HIGH; }
    static POISE_INLINE void write(uint8_t pin, bool high) { digitalWrite(pin, high ? HIGH : LOW); }
    static bool may_drive(uint8_t) { return true; }  // false for a pin that pulses at boot
    // From any interrupt. The next write_pwm undoes it.
    static void hold_pwm(uint8_t pin, bool high) { Core::write_pwm(pin, high ? 1000 : 0); }

#ifndef __AVR__
    static uint16_t read_analog(uint8_t pin) {  // from 0 to 4095
        analogReadResolution(12);
        return analogRead(pin);
    }
#endif
    template <class Bus>
    static void limit_i2c(Bus &) {}  // after its begin(): a stuck bus should fail within 2 ms

    static int serial_room() { return Serial.availableForWrite(); }  // bytes that will not block
    static void serial_flush() {}                                    // sends them, with no wait

    // A byte that outlasts the power, for a board that starts by itself.
    static uint8_t kept() { return 0xFF; }
    static void keep(uint8_t) {}
};

// Gives false if another pin has taken this interrupt line.
static inline bool claim_line(uint8_t line) {
    static uint32_t taken;
    if (line >= 32 || taken >> line & 1) return false;
    taken |= 1UL << line;
    return true;
}
}  // namespace poise

#if POISE_OWN_CORE
#include "../rig/core.h"
#elif defined(ARDUINO_ARCH_ESP32)
#include "cores/esp32.h"
#elif defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED)
#include "cores/rp2040.h"
#elif defined(ARDUINO_ARCH_STM32)
#include "cores/stm32.h"
#elif defined(TEENSYDUINO) && (defined(__IMXRT1062__) || defined(KINETISK))
#include "cores/teensy.h"
#elif defined(ARDUINO_ARCH_RENESAS)
#include "cores/renesas.h"
#elif defined(ARDUINO_ARCH_SAMD) && !defined(__SAMD51__)
#include "cores/samd.h"
#elif defined(ARDUINO_ARCH_AVR)
#include "cores/avr.h"
#else
#error \
    "Poise does not know this core. Put a core.h in the rig's folder, whose struct Core has boot_number, start_timer, watch, start_pwm, write_pwm, start_watchdog, feed_watchdog and restart. See docs/how-to/other-boards.md."
#endif

#ifndef POISE_HANDLER
#define POISE_HANDLER  // where interrupt handlers must be placed
#endif
