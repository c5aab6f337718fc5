// A test double of the Arduino API, in simulated time. The file that CORE_DOUBLE names adds what
// one core has of its own, and sets how that core misbehaves.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <initializer_list>

#include "machine.h"

enum { LOW, HIGH, INPUT = 0, OUTPUT, INPUT_PULLUP, CHANGE };
enum { D2 = 2, D3, D4, D5, D6, D7, D8, D9, D10, D11, D12, A0 = 14, A1, A2, A3, SDA, SCL };

void pinMode(uint8_t pin, int mode);
void digitalWrite(uint8_t pin, int level);
int digitalRead(uint8_t pin);
void attachInterrupt(uint8_t pin, void (*handler)(), int mode);
int analogRead(uint8_t pin);
inline void analogReadResolution(int bits) { machine.analog_bits = bits; }
inline uint32_t millis() { return machine.now_us / 1000; }
inline uint32_t micros() { return spend(!machine.in_interrupt), machine.now_us; }
inline void delayMicroseconds(uint32_t us) { spend(us); }
inline void delay(uint32_t ms) { refuse_in_interrupt("delay"), spend(1000 * ms); }
inline void yield() {}
inline void noInterrupts() { machine.interrupts_on = false; }
inline void interrupts() { machine.interrupts_on = true; }

struct SerialDouble {
    void begin(uint32_t) {}
    int read();
    int available() { return 0; }
    int availableForWrite();
    size_t write(const uint8_t *bytes, size_t count);
    void send_now() { machine.flushed = true; }
};
inline SerialDouble Serial;

// With an AS5600 or an MPU6050 on it. Each core's own way to set a timeout is in its WireDouble.
struct WireBase {
    WireBase() { registers[0x6B] = 0x40; }  // an MPU6050 starts asleep
    void begin() {}
    void end() {}
    void setClock(uint32_t hz) { byte_us = 9000000 / hz; }
    void beginTransmission(uint8_t to) { address = to, written = 0; }
    void write(uint8_t byte) {
        written++ ? (void)(registers[pointer++] = byte) : (void)(pointer = byte);
    }
    uint8_t endTransmission();
    uint8_t requestFrom(uint8_t address, uint8_t count);
    int read() { return registers[pointer++]; }

    uint32_t byte_us = 90, timeout_us = FOREVER;
    uint8_t registers[256], address, pointer, written;
};

#include CORE_DOUBLE

inline WireDouble Wire;
