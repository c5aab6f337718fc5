// The user's own devices, in devices.cpp. Their functions are called from the main loop alone.
#pragma once

#include "port.h"

#define DECLARE_SENSOR(j, name) bool name##_begin(), name##_read(int32_t &counts);
#define DECLARE_MOTOR(m, j, name, ...) \
    bool name##_begin(), name##_write(int16_t duty), name##_make_safe();
EACH_CUSTOM_SENSOR(DECLARE_SENSOR)
EACH_CUSTOM_MOTOR(DECLARE_MOTOR)
void devices_loop();

namespace poise {
// Gives what the call gives, and trips the board if it was slow.
template <class Call>
static bool timed(uint8_t joint, Call call) {
    uint8_t began_ms = now_ms;
    bool result = call();
    if ((uint8_t)(now_ms - began_ms) > SLOWEST_DEVICE_MS) board_trip(FAULT_SLOW_DEVICE, joint);
    return result;
}

static void serve_custom_devices() {
#if POISE_HAS_SERVICE
    timed(POISE_SERVED_JOINT, [] { return ::devices_loop(), true; });
#endif
}
}  // namespace poise
