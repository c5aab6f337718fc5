// From a distance sensor's readings to counts. ranging.py gives the reasons for its rules.
#pragma once

#include "board.h"

typedef struct {
    ConfigureRange config;
    bool started;
    int16_t count, last, anchor;
    int32_t sum;
    uint8_t silences, agreed;
    uint16_t lost_ms, steep_ms;
} RangeTracker;

bool range_configure(RangeTracker *tracker, const ConfigureRange *config);  // false if unsound
void range_update(RangeTracker *tracker, uint16_t reading);                 // every millisecond
Fault range_fault(RangeTracker *tracker, int32_t tilt, bool running);       // likewise
