// Pins and PWM channels as constants, which the compiler turns into single instructions.
#pragma once

#include <avr/io.h>
#include <stdbool.h>

#include "../core/board.h"
#include "../generated/pins.h"

#define INLINE static inline __attribute__((always_inline))

typedef struct {
    volatile uint8_t *input, *direction, *output;
    uint8_t mask;
} Pin;

#define PIN(port, bit) ((Pin){&PIN##port, &DDR##port, &PORT##port, 1 << (bit)})

INLINE bool is_high(Pin pin) { return *pin.input & pin.mask; }

INLINE void set_level(Pin pin, bool high) {
    if (high) {
        *pin.output |= pin.mask;
    } else {
        *pin.output &= (uint8_t)~pin.mask;
    }
}

INLINE void pull_up(Pin pin) { set_level(pin, true); }

INLINE void make_output(Pin pin) { *pin.direction |= pin.mask; }

INLINE void make_input(Pin pin) { *pin.direction &= (uint8_t)~pin.mask; }

// An interrupt that belongs to one pin.
typedef struct {
    volatile uint8_t *control;
    uint8_t number;
} Interrupt;

#define INTERRUPT(control, number) ((Interrupt){&control, number})

enum { ANY_EDGE = 1, RISING_EDGE = 3 };

INLINE void interrupt_on(Interrupt interrupt, uint8_t edge) {
    uint8_t shift = 2 * (interrupt.number % 4);
    *interrupt.control = (uint8_t)((*interrupt.control & ~(3 << shift)) | edge << shift);
    EIMSK |= 1 << interrupt.number;
}

INLINE void forget_pending(Interrupt interrupt) { EIFR = 1 << interrupt.number; }

INLINE bool is_pending(Interrupt interrupt) { return EIFR & 1 << interrupt.number; }

typedef struct {
    volatile uint8_t *control;
    uint8_t connect_mask;
    volatile uint8_t *compare;
    uint16_t top;  // above 255 for a 16-bit timer
    bool inverted;
} Channel;

#define CHANNEL(timer, letter, top, inverted) \
    ((Channel){&TCCR##timer##A, 1 << COM##timer##letter##1, \
               (volatile uint8_t *)&OCR##timer##letter, top, inverted})

INLINE void disconnect(Channel channel) { *channel.control &= (uint8_t)~channel.connect_mask; }

INLINE void modulate(Channel channel, uint16_t duty) {
    uint16_t high_duty = channel.inverted ? FULL_DUTY - duty : duty;
    uint32_t scale = (((uint32_t)channel.top << 16) + FULL_DUTY / 2) / FULL_DUTY;
    uint16_t compare = (high_duty * scale + 0x8000) >> 16;
    if (channel.top > UINT8_MAX) channel.compare[1] = compare >> 8;  // the high byte goes first
    channel.compare[0] = (uint8_t)compare;
    *channel.control |= channel.connect_mask;
}
