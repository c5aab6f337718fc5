#include "parts.h"

#include <simavr/avr_ioport.h>
#include <simavr/avr_spi.h>
#include <simavr/avr_twi.h>

static void note_shortest(uint32_t *shortest, uint64_t cycles) {
    if (cycles < *shortest) *shortest = cycles;
}

static void on_step(avr_irq_t *irq, uint32_t high, void *param) {
    (void)irq;
    StepDriver *driver = param;
    uint64_t now = driver->avr->cycle;
    if (high && !driver->high) {
        driver->steps += driver->forwards ? 1 : -1;
        driver->rose_at = now;
        note_shortest(&driver->shortest_setup_cycles, now - driver->turned_at);
    } else if (driver->high && !high) {
        driver->last_pulse_cycles = now - driver->rose_at;
        note_shortest(&driver->shortest_pulse_cycles, driver->last_pulse_cycles);
    }
    driver->high = high;
}

static void on_dir(avr_irq_t *irq, uint32_t high, void *param) {
    (void)irq;
    StepDriver *driver = param;
    if (driver->forwards != high) driver->turned_at = driver->avr->cycle;
    driver->forwards = high;
}

// A pin is its port's letter and its bit.
void driver_attach(StepDriver *driver, avr_t *avr, const uint8_t step[2], const uint8_t dir[2]) {
    *driver = (StepDriver){.avr = avr};
    driver->shortest_pulse_cycles = driver->shortest_setup_cycles = UINT32_MAX;
    avr_irq_t *step_irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(step[0]), step[1]);
    avr_irq_t *dir_irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(dir[0]), dir[1]);
    avr_irq_register_notify(step_irq, on_step, driver);
    avr_irq_register_notify(dir_irq, on_dir, driver);
}

static avr_irq_t *bus_irq(avr_t *avr, int which) {
    return avr_io_getirq(avr, AVR_IOCTL_TWI_GETIRQ(0), which);
}

static void on_bus(avr_irq_t *irq, uint32_t value, void *param) {
    (void)irq;
    I2cDevice *device = param;
    avr_twi_msg_irq_t heard = {.u.v = value};
    uint8_t kind = heard.u.twi.msg, address = heard.u.twi.addr, reply = TWI_COND_ACK, data = 1;
    if (!device->answers || address >> 1 != device->address || kind & TWI_COND_STOP) return;
    if (kind & TWI_COND_START) {
        device->awaits_pointer = 1;
    } else if (kind & TWI_COND_READ) {
        reply = TWI_COND_READ;
        data = device->registers[device->pointer++];
    } else if (device->awaits_pointer) {
        device->pointer = heard.u.twi.data;
        device->awaits_pointer = 0;
    } else {
        device->registers[device->pointer++] = heard.u.twi.data;
    }
    avr_raise_irq(bus_irq(device->avr, TWI_IRQ_INPUT), avr_twi_irq_msg(reply, address, data));
}

// simavr has no lines to hold low, so the interrupt that each new status brings is withheld.
static void on_status(avr_irq_t *irq, uint32_t value, void *param) {
    (void)irq, (void)value;
    I2cDevice *device = param;
    for (avr_io_t *io = device->avr->io_port; io && device->stuck; io = io->next) {
        if (io->irq_ioctl_get != (uint32_t)AVR_IOCTL_TWI_GETIRQ(0)) continue;
        avr_regbit_clear(device->avr, ((avr_twi_t *)io)->twi.enable);
    }
}

void i2c_attach(I2cDevice *device, avr_t *avr, uint8_t address) {
    *device = (I2cDevice){.avr = avr, .address = address, .answers = 1};
    avr_irq_register_notify(bus_irq(avr, TWI_IRQ_OUTPUT), on_bus, device);
    avr_irq_register_notify(bus_irq(avr, TWI_IRQ_STATUS), on_status, device);
}

static avr_irq_t *spi_irq(avr_t *avr, int which) {
    return avr_io_getirq(avr, AVR_IOCTL_SPI_GETIRQ(0), which);
}

static void on_spi_byte(avr_irq_t *irq, uint32_t value, void *param) {
    (void)irq, (void)value;
    SpiDevice *device = param;
    if (!device->second) device->shifting = device->frame;
    uint8_t byte = device->second ? device->shifting & 0xFF : device->shifting >> 8;
    device->second = !device->second;
    avr_raise_irq(spi_irq(device->avr, SPI_IRQ_INPUT), byte);
}

void spi_attach(SpiDevice *device, avr_t *avr) {
    *device = (SpiDevice){.avr = avr};
    avr_irq_register_notify(spi_irq(avr, SPI_IRQ_OUTPUT), on_spi_byte, device);
}
