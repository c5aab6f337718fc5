// Joins the portable core to an ATmega328P or ATmega2560.
#include <avr/interrupt.h>
#include <avr/sleep.h>

#include "../core/board.h"
#include "actuators.h"
#include "pulses.h"
#include "sensors.h"
#include "tick.h"
#include "uart.h"
#include "unattended.h"
#include "watchdog.h"

// Start-up code leaves this alone, so it counts resets from whatever power-up left in it.
static uint16_t boot __attribute__((section(".noinit")));

static void sleep_until_needed(void) {
    cli();
    bool idle = !tick_oldest() && !uart_has_byte();
    if (idle) {
        sei();  // takes effect one instruction late, so no interrupt slips in before the sleep
        sleep_cpu();
    }
    sei();
}

int main(void) {
    actuators_start();
    watchdog_stop();
    uart_start();
    board_boot(++boot);
    unattended_boot();
    watchdog_start();
    sensors_start();
    sleep_enable();
    tick_start();
    sei();
    for (;;) {
        if (watchdog_take_bite()) {
            board_trip(FAULT_WATCHDOG, 0);
            actuators_make_safe();  // again, in case the bite came halfway through an update
        }
        const Sample *sample = tick_oldest();
        if (sample) {  // before any byte, so that no flood of them can delay a guard
            board_step(sample);
            tick_drop_oldest();
            unattended_step();
            actuators_update();
            pulses_update();
            servos_update();
            sensors_serve();
            watchdog_feed();
        } else if (uart_has_byte()) {
            board_receive(uart_take_byte());
            actuators_update();
        } else {
            sleep_until_needed();
        }
    }
}
