// What the parts of the port share. They are compiled together, as main.cpp.
#pragma once

#include "core.h"

// Inside the namespace, as chips' own headers also have types called State, Mode or Status.
namespace poise {
extern "C" {
#include "../core/board.h"
#if STANDALONE
#include "../standalone/standalone.h"
#endif
}

static volatile uint8_t now_ms;

// A failure at the start lasts until the next, so it is tripped again after every Clear.
static Fault lasting_fault;
static uint8_t lasting_culprit;

static void require(bool sound, Fault fault, uint8_t culprit) {
    if (sound || lasting_fault) return;
    lasting_fault = fault;
    lasting_culprit = culprit;
}

static inline void start_output(uint8_t pin, bool high) {
    require(Core::may_drive(pin), FAULT_BAD_PIN, pin);
    digitalWrite(pin, high ? HIGH : LOW);  // first, for the cores that keep it
    pinMode(pin, OUTPUT);
    digitalWrite(pin, high ? HIGH : LOW);
}

// For a count that an interrupt may change between the reads of its two bytes.
static POISE_INLINE uint16_t steady(const volatile uint16_t &count) {
    uint16_t value;
    do value = count;
    while (value != count);
    return value;
}
}  // namespace poise
