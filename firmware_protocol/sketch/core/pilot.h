// Lets an embedded policy drive the motors. Without one, these do nothing.
#ifndef POISE_PILOT_H
#define POISE_PILOT_H

#include "board.h"

void pilot_boot(void);                 // checks the policy, which takes some tens of milliseconds
bool pilot_ready(void);                // it has a sound policy, made for the present period
bool pilot_has(uint32_t fingerprint);  // and it is this one
void pilot_aim(const Aim *aim);
void pilot_restart(void);
void pilot_step(void);  // each millisecond, while armed in MODE_POLICY

#endif
