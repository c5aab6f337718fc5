// The 1 kHz clock. It samples the sensors on time and queues the samples, so that the main loop
// may be busy for a few milliseconds without distorting a speed.
#pragma once

#include "../core/board.h"

extern volatile uint8_t tick_ms;  // counted only for the sensors that need it

void tick_start(void);
const Sample *tick_oldest(void);  // null if none is waiting
void tick_drop_oldest(void);
