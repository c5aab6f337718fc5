// The board's behaviour, equal to board.py's. This is all that a port to another chip needs to see.
// Call these functions from one thread, never from an interrupt.
#pragma once

#include "../generated/protocol.h"

// What the pins read in one millisecond.
typedef struct {
    uint16_t counts[JOINTS];         // since boot, as wired; or a sensor's own reading
    uint8_t encoder_errors[JOINTS];  // since boot
    uint16_t inputs;                 // as State.inputs, but not debounced
} Sample;

typedef struct {
    int16_t values[2 * AXES];  // the specific force, and then the rate
    Fault fault;               // in place of those
    uint8_t identity;
} ImuSample;

void board_boot(uint16_t boot);  // with a policy, it takes some tens of milliseconds
void board_step(const Sample *sample);  // every millisecond
void board_take_imu(const ImuSample *sample);  // every IMU_PERIOD_MS, if it has one
void board_receive(uint8_t byte);

// The one way into a fault. The first is kept, unless a safety reset would hide a graver one.
void board_trip(Fault fault, uint8_t culprit);

// An actuator's duty, as wired. Unless the board is driving (armed, or reverse braking) it is zero,
// and the actuator must be in its safe state. Any of the calls above may change them.
bool board_driving(void);
int16_t board_output(uint8_t motor);

// A stepper's pulses a millisecond, as wired, times 2^RATE_SHIFT. The board ramps that down
// when it is not armed. If the port cannot ask, it must do so, by the slowing in each millisecond.
int32_t board_step_rate(uint8_t motor);
int32_t board_step_slowing(uint8_t motor);
bool board_holding(uint8_t motor);  // whether its driver is to be enabled

// A servo's pulse, which goes on whatever the board's status, so that it stays put. 0 for none.
uint16_t board_pulse_us(uint8_t motor);

// The port supplies this. It must not wait: a frame that does not fit is dropped whole.
void port_send(const uint8_t *wire, uint8_t length);

// And this, where SELF_TESTS is set.
Timing port_self_test(bool hang);
