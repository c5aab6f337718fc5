// The brushless motor `drive` under SimpleFOC 2.4, whose encoder also measures the joint `arm`.
// It wants a 32-bit board: on an Uno, each pass of loopFOC takes about a millisecond.
//
//     [board]
//     libraries = ["Simple FOC"]
//     [joints.arm]
//     custom = { counts_per_turn = 8192 }
//     [motors.drive]
//     custom = "torque"
//     enable_pin = 8
#include <SimpleFOC.h>

const float SUPPLY_V = 12, FULL_TORQUE_A = 0.8, PHASE_OHM = 10.5, KV_RPM_PER_V = 80;
const int POLE_PAIRS = 11, PULSES_PER_TURN = 2048, ENABLE_PIN = 8;

// Given the resistance and KV, the library makes up for the back-EMF, so a current is a torque.
static BLDCMotor motor(POLE_PAIRS, PHASE_OHM, KV_RPM_PER_V);
static BLDCDriver3PWM driver(9, 5, 6);  // Poise has the enable pin, and can drop it in any hang
static Encoder encoder(2, 3, PULSES_PER_TURN);

bool drive_begin() {
    encoder.init();
    encoder.enableInterrupts([] { encoder.handleA(); }, [] { encoder.handleB(); });
    driver.voltage_power_supply = SUPPLY_V;
    if (!driver.init()) return false;
    motor.linkSensor(&encoder);
    motor.linkDriver(&driver);
    motor.controller = MotionControlType::torque;
    motor.torque_controller = TorqueControlType::estimated_current;
    motor.init();
    digitalWrite(ENABLE_PIN, HIGH);
    return motor.initFOC();  // which turns the motor a little, to find its poles
}

bool drive_write(int16_t duty) {
    if (!motor.enabled) motor.enable();
    motor.target = FULL_TORQUE_A * duty / 1000;
    return true;
}

bool drive_make_safe() {
    motor.target = 0;
    motor.disable();
    return true;
}

void devices_loop() {
    motor.loopFOC();
    motor.move();
}

bool arm_begin() { return true; }

bool arm_read(int32_t &counts) {
    const int32_t TURN = 4 * PULSES_PER_TURN;
    counts = encoder.getFullRotations() * TURN + lround(encoder.getMechanicalAngle() / _2PI * TURN);
    return true;
}
