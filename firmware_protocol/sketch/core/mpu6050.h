// An MPU6050's registers, which its clones and the MPU6500 share. Each port's driver uses them.
#pragma once

#include "board.h"

enum { MPU_DIVIDER = 0x19, MPU_DATA = 0x3B, MPU_POWER = 0x6B, MPU_IDENTITY = 0x75 };
enum { MPU_DATA_BYTES = 14 };  // force, temperature and rate, which one burst keeps together

// It starts asleep. This wakes it, on the gyro's clock.
#define MPU_AWAKE 0x01
// From MPU_DIVIDER on: 1 kHz, whatever an earlier sketch has left there; a filter at 42 Hz; 500
// degrees a second; 4 g; and that filter for an MPU6500's accelerometer, which has its own.
#define MPU_SETTINGS 0x00, 0x03, 0x08, 0x08, 0x03
enum { MPU_SETTING_BYTES = 5, MPU_CHECKED_BYTES = 4 };  // an MPU6050 need not keep the last

// One transfer is made in each IMU_PERIOD_MS. After any failure they begin again from the first.
enum { MPU_WAKING, MPU_SETTING, MPU_CHECKING, MPU_IDENTIFYING, MPU_READING };

typedef struct {
    uint8_t from, writes, reads;  // a register, and numbers of bytes
    uint8_t bytes[MPU_DATA_BYTES];
} MpuTransfer;

static inline void mpu_prepare(uint8_t stage, MpuTransfer *transfer) {
    const uint8_t settings[] = {MPU_SETTINGS};
    transfer->from = stage == MPU_READING       ? MPU_DATA
                     : stage == MPU_WAKING      ? MPU_POWER
                     : stage == MPU_IDENTIFYING ? MPU_IDENTITY
                                                : MPU_DIVIDER;
    transfer->writes = stage == MPU_WAKING ? 1 : stage == MPU_SETTING ? MPU_SETTING_BYTES : 0;
    transfer->reads = stage == MPU_IDENTIFYING;
    if (stage == MPU_CHECKING) transfer->reads = MPU_CHECKED_BYTES;
    if (stage == MPU_READING) transfer->reads = MPU_DATA_BYTES;
    for (uint8_t i = 0; i < transfer->writes; i++) {
        transfer->bytes[i] = stage == MPU_WAKING ? MPU_AWAKE : settings[i];
    }
}

// Gives the board what a transfer brought, and gives the next stage.
static inline uint8_t mpu_conclude(uint8_t stage, const MpuTransfer *transfer, Fault fault) {
    static uint8_t identity;
    const uint8_t settings[] = {MPU_SETTINGS}, *bytes = transfer->bytes;
    for (uint8_t i = 0; stage == MPU_CHECKING && !fault && i < MPU_CHECKED_BYTES; i++) {
        if (bytes[i] != settings[i]) fault = FAULT_NO_SENSOR;
    }
    if (stage == MPU_IDENTIFYING) identity = bytes[0];
    if (stage != MPU_READING && !fault) return stage + 1;
    ImuSample sample;
    sample.fault = fault;
    sample.identity = identity;
    uint8_t any = 0;
    for (uint8_t i = 0; i < 2 * AXES; i++, bytes += 2) {
        if (i == AXES) bytes += 2;
        sample.values[i] = (int16_t)((uint16_t)bytes[0] << 8 | bytes[1]);
        any |= bytes[0] | bytes[1];
    }
    // After a dip in its supply it is asleep again, and reads nothing but zeros.
    if (!any && !fault) sample.fault = FAULT_FROZEN_SENSOR;
    board_take_imu(&sample);
    return sample.fault ? MPU_WAKING : MPU_READING;
}
