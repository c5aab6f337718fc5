// The joint `pole`, with an AS5048A magnetic encoder on the SPI pins and its CS on pin 10.
//
//     [joints.pole]
//     custom = { counts_per_turn = 16384, noise_counts = 1 }
#include <SPI.h>

const uint8_t SELECT_PIN = 10;
const uint16_t READ_ANGLE = 0xFFFF, CLEAR_ERROR = 0x4001, ERROR_FLAG = 0x4000;

// Each transfer gives the answer to the one before.
static uint16_t transfer(uint16_t command) {
    SPI.beginTransaction(SPISettings(4000000, MSBFIRST, SPI_MODE1));
    digitalWrite(SELECT_PIN, LOW);
    uint16_t answer = SPI.transfer16(command);
    digitalWrite(SELECT_PIN, HIGH);
    SPI.endTransaction();
    return answer;
}

bool pole_begin() {
    pinMode(SELECT_PIN, OUTPUT);
    digitalWrite(SELECT_PIN, HIGH);
    SPI.begin();
    transfer(READ_ANGLE);
    return true;
}

bool pole_read(int32_t &counts) {
    static int32_t total;
    uint16_t answer = transfer(READ_ANGLE);
    if (answer & ERROR_FLAG || __builtin_parity(answer)) {
        transfer(CLEAR_ERROR);
        transfer(READ_ANGLE);
        return false;
    }
    // Counts must go on past a turn, so this adds the shorter way to the new 14-bit angle.
    counts = total += (int16_t)((answer - total) * 4) / 4;
    return true;
}
