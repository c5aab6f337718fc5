// Lets an embedded policy drive the motors. Without one, these do nothing.
#pragma once

#include "board.h"

void runner_boot(void);                 // checks the policy, which takes some tens of milliseconds
bool runner_ready(void);                // it has a sound policy, made for the present period
bool runner_has(uint32_t fingerprint);  // and it is this one
void runner_aim(const Aim *aim);
void runner_let_goals_lapse(void);  // each millisecond, on a board with no host
void runner_restart(void);
void runner_step(void);  // each millisecond, while armed in MODE_POLICY
