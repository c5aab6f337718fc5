// An MPU6050, through Wire.
#pragma once

#include "i2c.h"

namespace poise {

#include "../../core/mpu6050.h"

static void imu_serve() {
    static uint8_t stage, read_ms;
    if ((uint8_t)(now_ms - read_ms) < IMU_PERIOD_MS) return;
    read_ms = now_ms;
    MpuTransfer transfer = {};
    mpu_prepare(stage, &transfer);
    Wire.beginTransmission((uint8_t)POISE_IMU_ADDRESS);
    Wire.write(transfer.from);
    for (uint8_t i = 0; i < transfer.writes; i++) Wire.write(transfer.bytes[i]);
    Fault fault = fault_of_bus(Wire.endTransmission());
    if (!fault && transfer.reads) {
        uint8_t got = Wire.requestFrom((uint8_t)POISE_IMU_ADDRESS, transfer.reads);
        for (uint8_t i = 0; i < got; i++) transfer.bytes[i] = Wire.read();
        if (got != transfer.reads) fault = FAULT_NO_SENSOR;
    }
    stage = mpu_conclude(stage, &transfer, fault);
}

}  // namespace poise
