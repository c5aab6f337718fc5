#include "unattended.h"

#include "../core/board.h"

#if STANDALONE
#include <avr/eeprom.h>

#include "../standalone/standalone.h"
#include "pin.h"

#define KEPT_AT ((uint8_t *)0)

static uint8_t kept;

void unattended_boot(void) {
    make_output(LED);
    standalone_boot(kept = eeprom_read_byte(KEPT_AT));
}

void unattended_step(void) {
    standalone_step();
    set_level(LED, standalone_lamp());
    uint8_t wanted = standalone_to_keep();
    // A write takes 3.4 ms, for which the guards must not wait.
    if (wanted != kept && eeprom_is_ready()) eeprom_write_byte(KEPT_AT, kept = wanted);
}
#else
void unattended_boot(void) {}
void unattended_step(void) {}
#endif
