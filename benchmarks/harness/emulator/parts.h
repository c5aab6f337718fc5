// What may be wired to the chip besides encoders and bridges: stepper drivers, devices on
// I2C, which are all banks of registers, and an AS5048A on SPI.
#include <simavr/sim_avr.h>

enum { MAX_DRIVERS = 4 };

typedef struct {
    int32_t steps;
    uint32_t shortest_pulse_cycles, shortest_setup_cycles;  // of STEP, and of DIR before it
    uint32_t last_pulse_cycles;
    uint64_t rose_at, turned_at;
    avr_t *avr;
    uint32_t forwards, high;
} StepDriver;

typedef struct {
    uint8_t registers[256];
    uint8_t answers, pointer, awaits_pointer;
    uint8_t stuck;  // SDA is held low, so that no transfer can start
    uint8_t address;
    avr_t *avr;
} I2cDevice;

typedef struct {
    uint16_t frame, shifting;  // its next answer, and the one on its way
    uint8_t second;            // byte of that is next
    avr_t *avr;
} SpiDevice;

void driver_attach(StepDriver *driver, avr_t *avr, const uint8_t step[2], const uint8_t dir[2]);
void i2c_attach(I2cDevice *device, avr_t *avr, uint8_t address);
void spi_attach(SpiDevice *device, avr_t *avr);
