// A controller in integers, from encoder counts to duties. It has no guard of its own.
#ifndef POISE_POLICY_H
#define POISE_POLICY_H

#include <stdbool.h>
#include <stdint.h>

#include "../generated/shape.h"

// Call it before each episode. Goals stay where they were wanted.
void poise_reset(void);

// Call it every POISE_PERIOD_MS. Counts are from each joint's zero, in the model's directions.
// Duties are in thousandths; apply them POISE_DELAY_MS after the sample, as in its training.
// Gives 0, or 1 + the joint whose encoder is dead: then stop the motors.
uint8_t poise_step(const int32_t counts[POISE_JOINTS], int16_t duties[POISE_MOTORS]);

// A step is these four, in this order. Call them apart if other work cannot wait for them all.
void poise_sense(const int32_t counts[POISE_JOINTS]);
void poise_remember(void);
void poise_think(void);
uint8_t poise_act(int16_t duties[POISE_MOTORS]);

// Sets where a goal is wanted. It is kept within its range, and approached within its speed limit.
void poise_aim(uint8_t goal, int32_t place);
void poise_stand_still(void);  // sets each goal of speed to zero

// Whether this build gives the stored duties for the stored counts. Call it before any other: it
// also sets each goal to its default.
bool poise_check(void);

int32_t poise_source(uint8_t index);               // as the last step measured it
int16_t poise_angle(uint8_t joint, int32_t count);  // in 1/65536 turns

#endif
