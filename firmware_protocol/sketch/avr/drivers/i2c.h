// What the drivers of devices on the I2C bus share. A rig has one, which owns the bus's interrupt.
#pragma once

#include <avr/interrupt.h>
#include <util/delay.h>
#include <util/twi.h>

#include "../pin.h"

enum { BUS_HZ_DIVISOR = 12 };  // 400 kHz
enum { BUS_GO = 1 << TWINT | 1 << TWEN | 1 << TWIE };
enum { BUS_STOP = 1 << TWINT | 1 << TWEN | 1 << TWSTO };

INLINE bool is_refusal(uint8_t outcome) {
    return outcome == TW_MT_SLA_NACK || outcome == TW_MT_DATA_NACK || outcome == TW_MR_SLA_NACK;
}

INLINE bool is_bus_error(uint8_t outcome) {
    return outcome == TW_MT_ARB_LOST || outcome == TW_BUS_ERROR;
}

INLINE void pull_down_briefly(Pin line) {
    make_output(line);
    _delay_us(2);
    make_input(line);
    _delay_us(2);
}

// A sensor that was cut off in the middle of a byte holds SDA low until it is clocked to its end.
// The lines get no pull-ups from here, as most modules work at 3.3 V and have their own.
INLINE void free_bus(Pin sda, Pin scl) {
    TWCR = 0;
    for (uint8_t bit = 0; bit < 9; bit++) pull_down_briefly(scl);
    pull_down_briefly(sda);  // a start and a stop
}
