// An MPU6050. The main loop starts a transfer, which interrupts carry on, and takes the result a
// millisecond or two later. So nothing ever waits for the bus.
#include "../../core/mpu6050.h"
#include "i2c.h"

enum { UNDER_WAY = UINT8_MAX };

static MpuTransfer transfer;
static volatile uint8_t done_bytes, outcome_of_transfer = UNDER_WAY;

INLINE void end_transfer(Fault fault) {
    TWCR = BUS_STOP;
    outcome_of_transfer = fault;
}

ISR(TWI_vect) {
    uint8_t outcome = TW_STATUS, control = BUS_GO, done = done_bytes;
    if (outcome == TW_MR_DATA_ACK || outcome == TW_MR_DATA_NACK) {
        transfer.bytes[done++] = TWDR;
        if (done == transfer.reads) return end_transfer(FAULT_NONE);
        if (done + 1 < transfer.reads) control |= 1 << TWEA;
    } else if (is_refusal(outcome)) {
        return end_transfer(FAULT_NO_SENSOR);
    } else if (is_bus_error(outcome)) {
        return end_transfer(FAULT_STUCK_BUS);
    } else if (outcome == TW_START || outcome == TW_REP_START) {
        TWDR = IMU_ADDRESS << 1 | (done ? TW_READ : TW_WRITE);
        done = 0;
    } else if (outcome == TW_MR_SLA_ACK) {
        if (transfer.reads > 1) control |= 1 << TWEA;
    } else if (done <= transfer.writes) {
        TWDR = done ? transfer.bytes[done - 1] : transfer.from;
        done++;
    } else if (transfer.reads) {
        control |= 1 << TWSTA;
    } else {
        return end_transfer(FAULT_NONE);
    }
    done_bytes = done;
    TWCR = control;
}

INLINE void imu_start(void) {
    TWBR = BUS_HZ_DIVISOR;
    free_bus(IMU_PINS);
}

// After each sample. It counts the ticks themselves, as samples that have waited come in a rush.
INLINE void imu_serve(uint8_t now_ms) {
    static uint8_t stage, began_ms;
    static bool begun;
    bool is_due = (uint8_t)(now_ms - began_ms) >= IMU_PERIOD_MS;
    if (begun && (is_due || outcome_of_transfer != UNDER_WAY)) {
        Fault fault = outcome_of_transfer == UNDER_WAY ? FAULT_STUCK_BUS : outcome_of_transfer;
        if (fault == FAULT_STUCK_BUS) free_bus(IMU_PINS);
        __asm__ volatile("" ::: "memory");  // the interrupts have filled the transfer
        stage = mpu_conclude(stage, &transfer, fault);
        begun = false;
    }
    if (!is_due) return;
    mpu_prepare(stage, &transfer);
    begun = true, began_ms = now_ms, done_bytes = 0, outcome_of_transfer = UNDER_WAY;
    __asm__ volatile("" ::: "memory");
    TWCR = BUS_GO | 1 << TWSTA;
}
