// An AS5600 magnetic encoder. Each tick starts a transfer, which interrupts carry on, and takes the
// result of the one before. So nothing ever waits for the bus.
#include "i2c.h"

enum { AS5600_ADDRESS = 0x36, AS5600_CONF = 0x07, AS5600_STATUS = 0x0B };
enum { FASTEST_FILTER = 0x03, MAGNET_FOUND = 0x20 };
// A transfer writes CONF, or reads STATUS and the two bytes of RAW ANGLE that follow it.
enum { SEND_ADDRESS, SEND_REGISTER, WRITE_OR_RESTART, END_OR_ADDRESS, ASK, STATUS, HIGH_BYTE };

static volatile uint16_t magnet_reading = READING_PENDING;
static volatile uint8_t bus_stage;
static volatile bool is_set_up;

static void end_transfer(uint16_t reading) {
    TWCR = BUS_STOP;
    magnet_reading = reading;
}

ISR(TWI_vect) {
    static uint8_t status, high;
    uint8_t outcome = TW_STATUS, control = BUS_GO, stage = bus_stage++;
    if (is_refusal(outcome)) return end_transfer(READING_NO_SENSOR);
    if (is_bus_error(outcome)) return end_transfer(READING_STUCK_BUS);
    if (stage == SEND_ADDRESS) {
        TWDR = AS5600_ADDRESS << 1 | TW_WRITE;
    } else if (stage == SEND_REGISTER) {
        TWDR = is_set_up ? AS5600_STATUS : AS5600_CONF;
    } else if (stage == WRITE_OR_RESTART && is_set_up) {
        control |= 1 << TWSTA;
    } else if (stage == WRITE_OR_RESTART) {
        TWDR = FASTEST_FILTER;
    } else if (stage == END_OR_ADDRESS && is_set_up) {
        TWDR = AS5600_ADDRESS << 1 | TW_READ;
    } else if (stage == END_OR_ADDRESS) {
        is_set_up = true;
        return end_transfer(READING_PENDING);
    } else if (stage == ASK) {
        control |= 1 << TWEA;
    } else if (stage == STATUS) {
        status = TWDR;
        control |= 1 << TWEA;
    } else if (stage == HIGH_BYTE) {
        high = TWDR & 0x0F;
    } else {
        return end_transfer(status & MAGNET_FOUND ? high << 8 | TWDR : READING_NO_MAGNET);
    }
    TWCR = control;
}

INLINE void as5600_start(uint8_t j, Pin sda, Pin scl) {
    (void)j;
    TWBR = BUS_HZ_DIVISOR;
    free_bus(sda, scl);
}

INLINE void as5600_read(uint8_t j, Sample *sample, Pin sda, Pin scl) {
    TWCR &= (uint8_t)~(1 << TWINT | 1 << TWIE);
    uint16_t reading = sample->counts[j] = magnet_reading;
    sample->encoder_errors[j] = 0;
    if (reading == READING_STUCK_BUS) free_bus(sda, scl);
    if (reading == READING_STUCK_BUS || reading == READING_NO_SENSOR) is_set_up = false;
    magnet_reading = READING_STUCK_BUS;  // unless the transfer ends in time
    bus_stage = SEND_ADDRESS;
    TWCR = BUS_GO | 1 << TWSTA;
}
