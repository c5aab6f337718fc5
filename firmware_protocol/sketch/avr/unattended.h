// What a board with no host needs of the chip: a byte of EEPROM for its fault, and the LED.
#ifndef POISE_UNATTENDED_H
#define POISE_UNATTENDED_H

void unattended_boot(void);  // after board_boot
void unattended_step(void);  // after each board_step

#endif
