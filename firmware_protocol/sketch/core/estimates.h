// The joints whose counts the board works out for itself, as in estimates.py and reckoning.py.
#pragma once

#include "board.h"

#define ESTIMATED_JOINTS (PITCH_JOINTS | HEADING_JOINTS | RANGE_JOINTS | DUTY_JOINTS)

extern uint32_t racing_speed;

void estimates_boot(void);
bool estimates_configured(void);
bool estimates_configure(const ToBoard *request);  // false if unsound
void estimates_begin_pulses(void);

// Every millisecond, in this order
void estimates_complete(Sample *sample);
void estimates_watch(void);  // trips the board
void estimates_reckon(void);

void estimates_report(void);  // after each State
