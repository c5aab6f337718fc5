// The actuators, each through its driver.
#pragma once

void actuators_start(void);      // in their safe state
void servos_update(void);  // after each step
void actuators_update(void);     // to the board's outputs, or to that state unless it is armed
void actuators_make_safe(void);  // at once, whatever the board says; an interrupt may call it
