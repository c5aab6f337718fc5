// The joints' sensors, each through its driver; and the limit switches and the e-stop.
#pragma once

#include "../core/board.h"

void sensors_start(void);
void sensors_serve(void);  // from the main loop, after each step
void sensors_read(Sample *sample);
