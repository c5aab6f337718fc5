// What the parts of the core share. It all starts as zero.
#pragma once

#include "angles.h"
#include "board.h"
#include "stepping.h"

// These are constant where a rig has none of the kind, which then costs it no code and no memory.
#define IS_OF(kind, index) ((kind) && (kind) >> (index) & 1)
#define IS_ABSOLUTE(joint) IS_OF(ABSOLUTE_JOINTS, joint)
#define IS_STEPPER(motor) IS_OF(STEPPERS, motor)

typedef struct {
    ConfigureJoint config;
    int32_t count;
    int32_t speed;
    int32_t speed_sum;  // holds the fraction, without which the speed would stick short
    int16_t error_score;
} Joint;

typedef struct {
    ConfigureMotor config;
    ConfigureGuards guards;
    uint8_t joint;
    int16_t target;
    int16_t duty;
    int32_t work;  // that it has done, as wired
    int16_t recent;  // its duty, low-passed
} Motor;

typedef struct {
    Status status;
    Mode mode;
    Fault fault;
    uint8_t culprit;
    uint16_t boot;
    bool hosted;  // a request has come since boot
    bool braking;

    Joint joints[JOINTS];
    Motor motors[MOTORS];
    Sample sample;  // the last one
    uint16_t inputs;

    uint8_t period_ms, timeout_ms;
    uint16_t tick;
    uint8_t since_tick_ms, command_age_ms, reply_ms;
    uint16_t creep_ms;
} Board;

extern Board board;
extern AngleTracker trackers[JOINTS];
extern Stepping steppings[MOTORS];

enum { MIN_SWITCH = 1, MAX_SWITCH = 2 };

uint8_t pressed_switches(uint8_t joint);
bool recoverable(void);  // the fault is one that a safety reset may clear
Result begin_mode(Mode mode);
Result disarm(void);
Result clear_fault(void);
void switch_off(Status status);
void stop_motors(void);
void send_hello(void);
bool is_running(void);
bool is_braking(void);
bool is_carried(void);
bool is_stepped(uint8_t joint);
