// The guards that watch motion: travel, speed, stall, frozen encoder, sustained duty and lifting.
// guards.py gives the reasons for their rules.
#pragma once

#include <stdint.h>

void guards_restart(void);  // forgets all but the heat
void guards_warm(void);     // every millisecond, armed or not
void guards_check(void);    // every millisecond while armed; trips the board
void guards_excuse(uint8_t joint);  // it cannot be measured now, so its stillness means nothing

// Every millisecond while running: a motor's duty, with any dither. dither.py gives the reasons.
int16_t guards_dither(uint8_t motor, int16_t duty);
