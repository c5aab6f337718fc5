// Runs the portable core with no port. native.py describes the script and the transcript.
#include <stdio.h>

#include "core/board.h"

#ifdef __AVR__  // whose streams pass through RAM, a page at a time
#include <avr/io.h>

static void turn_pages(void) {
    for (GPIOR0 = 1; GPIOR0;) continue;
    GPIOR1 = 0;
}

static int get_byte(FILE *stream) {
    static uint8_t taken;
    const volatile uint8_t *page = (volatile uint8_t *)0x600;  // it begins with its length
    (void)stream;
    if (taken == page[0]) GPIOR2 = 1, turn_pages(), taken = 0;
    return page[++taken];
}

static int put_byte(char byte, FILE *stream) {
    (void)stream;
    ((volatile char *)0x700)[GPIOR1++] = byte;
    if (GPIOR1 == UINT8_MAX) turn_pages();
    return 0;
}

static FILE pages = FDEV_SETUP_STREAM(put_byte, get_byte, _FDEV_SETUP_RW);

__attribute__((constructor)) static void open_streams(void) { stdin = stdout = &pages; }
#endif

void port_send(const uint8_t *wire, uint8_t length) { fwrite(wire, 1, length, stdout); }

static uint16_t read_word(void) {
    int low = getchar();
    return (uint16_t)(low | (unsigned)getchar() << 8);
}

int main(void) {
    board_boot(read_word());
    while (getchar() != EOF) {
        Sample sample;
        for (int j = 0; j < JOINTS; j++) sample.counts[j] = read_word();
        for (int j = 0; j < JOINTS; j++) sample.encoder_errors[j] = (uint8_t)read_word();
        sample.inputs = read_word();
        if (getchar()) {
            ImuSample imu;
            for (int i = 0; i < 2 * AXES; i++) imu.values[i] = (int16_t)read_word();
            imu.fault = (Fault)getchar();
            imu.identity = (uint8_t)getchar();
            board_take_imu(&imu);
        }
        board_step(&sample);
        for (uint16_t count = read_word(); count; count--) board_receive((uint8_t)getchar());
        for (uint8_t m = 0; m < MOTORS; m++) {
            int32_t output = STEPPERS >> m & 1 ? board_step_rate(m) : board_output(m);
            if (SERVOS >> m & 1) output = board_pulse_us(m);
            fwrite(&output, sizeof output, 1, stdout);
        }
        for (uint8_t m = 0; m < MOTORS; m++) putchar(board_holding(m));
    }
    return 0;
}
