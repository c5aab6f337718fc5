// The motor `drive`, on output M1 of an Adafruit Motor Shield V2.
//
//     [board]
//     libraries = ["Adafruit Motor Shield V2 Library"]
//     [motors.drive]
//     custom = "duty"
#include <Adafruit_MotorShield.h>
#include <Wire.h>

const uint8_t ADDRESS = 0x60, PWM = 8, IN2 = 9, IN1 = 10;  // the shield's own channels for M1
const uint16_t ON = 4096;

static Adafruit_MotorShield shield(ADDRESS);

// The library reports no errors, so this asks whether the shield still answers.
static bool answers() {
    Wire.beginTransmission(ADDRESS);
    return Wire.endTransmission() == 0;
}

bool drive_begin() {
    bool found = shield.begin();
    Wire.setClock(400000);  // at the usual 100 kHz, a write would take too long
#ifdef __AVR__
    Wire.setWireTimeout(1000, true);  // or noise on the bus would hang it
#endif
    return found;
}

// Both inputs high brake the motor, which the library's RELEASE would not.
bool drive_write(int16_t duty) {
    static int8_t last_way = 2;
    int8_t way = (duty > 0) - (duty < 0);
    shield.setPWM(PWM, way ? abs(duty) * 4095L / 1000 : ON);
    if (way != last_way || !way) {
        shield.setPin(IN1, way >= 0);
        shield.setPin(IN2, way <= 0);
    }
    last_way = way;
    return answers();
}

bool drive_make_safe() { return drive_write(0); }
