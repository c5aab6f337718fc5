// Pitch and heading from an IMU. attitude.py gives the reasons for its rules.
#pragma once

#include "board.h"

typedef struct {
    int32_t pitch, heading;
    int32_t pitch_bias, yaw_bias, pitch_step, heading_step;
    int16_t forward[AXES], left[AXES], up[AXES];
    int16_t anchors[2];
    int32_t sums[2];
    uint16_t rested, carried_ms;
    int16_t weight;
    int16_t stale_ms;
    Fault error;
    Inertia last;
} Attitude;

extern Attitude attitude;

void attitude_boot(void);
bool attitude_configure(const ConfigureImu *config);  // false if unsound
void attitude_take(const ImuSample *sample, bool running);
void attitude_step(void);  // every millisecond
Fault attitude_fault(void);
