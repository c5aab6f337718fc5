// An AVR under simavr, for chip.py: its clock, its input pins and simavr's quirks.
#include <simavr/avr_adc.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_timer.h>
#include <simavr/avr_watchdog.h>
#include <simavr/sim_core.h>
#include <stdlib.h>
#include <string.h>

#include "parts.h"
#include "uart.h"

enum { CLOCK_HZ = 16000000, MAX_PORTS = 12, WAKE_CYCLES = 4, RJMP_TO_ITSELF = 0xCFFF };
enum { OUT = 0xB800, OUT_MASK = 0xF800, SUPPLY_MV = 5000 };

typedef struct {
    uint64_t cycle, slept_cycles;
    uint32_t resets, overruns, stack_bytes, bit_cycles, longest_step_cycles;
} Counters;

typedef struct {
    avr_io_t io;  // first, so that simavr's hooks find the rest
    avr_t *avr;
    Uart uart;
    Counters counters;
    avr_cycle_count_t until;
    avr_watchdog_t *watchdog;
    avr_cycle_count_t watchdog_clear_at;  // when its interrupt was last seen not to be waiting
    avr_cycle_count_t step_began_at;
    avr_flashaddr_t hung_at;
    int was_reset;
    avr_ioport_t *ports[MAX_PORTS];
    StepDriver drivers[MAX_DRIVERS];
    I2cDevice i2c[2];
    int i2c_count;
    SpiDevice spi;
} Chip;

typedef struct {
    uint32_t cycle;
    uint8_t port, bit, high;
    uint8_t glitch;  // one of two edges that come at the same instant
} Edge;

static Chip *chip_of(avr_t *avr) { return avr->custom.data; }

static void on_reset(avr_io_t *io) { ((Chip *)io)->was_reset = 1; }

// simavr would sleep in real time, and then skip to its next timer even if that is too far.
static void on_sleep(avr_t *avr, avr_cycle_count_t cycles) {
    Chip *chip = chip_of(avr);
    avr_cycle_count_t wake = avr->cycle + cycles + 1;
    if (wake > chip->until) wake = chip->until > avr->cycle ? chip->until : avr->cycle;
    chip->counters.slept_cycles += wake - avr->cycle;
    avr->cycle = wake - cycles - 1;
}

static void on_log(avr_t *avr, const int level, const char *format, va_list arguments) {
    (void)avr, (void)level, (void)format, (void)arguments;
}

// The firmware feeds its watchdog once it has done all that a sample calls for.
static int on_ioctl(avr_io_t *io, uint32_t request, void *param) {
    (void)param;
    Chip *chip = (Chip *)io;
    if (request == AVR_IOCTL_WATCHDOG_RESET) {
        uint32_t cycles = chip->avr->cycle - chip->step_began_at;
        Counters *counters = &chip->counters;
        if (cycles > counters->longest_step_cycles) counters->longest_step_cycles = cycles;
        chip->step_began_at = chip->avr->cycle;
    }
    return -1;  // which passes the request on
}

// The pointer moves a byte at a time: simavr writes its high byte last, and a program its low byte.
static void on_stack_move(avr_t *avr, avr_io_addr_t address, uint8_t value, void *param) {
    Counters *counters = param;
    avr->data[address] = value;
    int by_program = (avr->flash[avr->pc + 1] << 8 & OUT_MASK) == OUT;
    if (address != (by_program ? R_SPL : R_SPH)) return;
    uint32_t stack_bytes = avr->ramend - (avr->data[R_SPL] | avr->data[R_SPH] << 8);
    if (stack_bytes > counters->stack_bytes) counters->stack_bytes = stack_bytes;
}

static void drive_pin(Chip *chip, uint8_t name, uint8_t bit, uint8_t high) {
    // Named as external, or else enabling a pull-up would override the level.
    avr_ioport_t *port = chip->ports[name - 'A'];
    port->external.pull_mask |= 1 << bit;
    port->external.pull_value = (port->external.pull_value & ~(1 << bit)) | high << bit;
    avr_raise_irq(port->io.irq + bit, high);
}

static void after_reset(Chip *chip) {
    avr_t *avr = chip->avr;
    chip->was_reset = 0;
    chip->counters.resets++;
    uart_attach(&chip->uart, avr);
    // Otherwise simavr polls a low INTn pin on every cycle, even with its interrupt off.
    for (int i = 0; i < EXTINT_COUNT; i++) avr_extint_set_strict_lvl_trig(avr, i, 0);
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        if (!strcmp(io->kind, "timer")) {
            avr_timer_t *timer = (avr_timer_t *)io;
            // simavr's PWM overwrites the PORT registers, which a real timer leaves alone.
            for (int i = 0; i < AVR_TIMER_COMP_COUNT; i++) timer->comp[i].com.reg = 0;
            // Not knowing that ICR is the top in mode 10, it would capture inputs into it.
            timer->wgm_op[10].top = avr_timer_wgm_reg_icr;
            // PWM is read from the registers, so its 8-bit mode need not run either.
            timer->wgm_op[1].kind = avr_timer_wgm_none;
        } else if (!strcmp(io->kind, "watchdog")) {
            chip->watchdog = (avr_watchdog_t *)io;
        } else if (!strcmp(io->kind, "port")) {
            // It clears the PIN registers, though the levels outside have not changed.
            avr_ioport_t *port = (avr_ioport_t *)io;
            avr->data[port->r_pin] = port->external.pull_value;
            chip->ports[port->name - 'A'] = port;
        }
    }
}

// The data sheet's reset when the watchdog's interrupt waits a whole timeout, which simavr lacks.
static void escalate_watchdog(Chip *chip) {
    avr_t *avr = chip->avr;
    avr_watchdog_t *watchdog = chip->watchdog;
    int overdue = avr->cycle - chip->watchdog_clear_at > watchdog->cycle_count;
    if (watchdog->watchdog.pending && overdue && avr_regbit_get(avr, watchdog->wde)) {
        avr_reset(avr);
        avr_regbit_set(avr, watchdog->wdrf);
    }
}

static int is_entering_handler(const avr_t *avr) {
    int depth = avr->interrupts.running_ptr;
    return depth && avr->pc == avr->interrupts.running[depth - 1]->vector * avr->vector_size;
}

// Runs one instruction, and more until the cycle, a timer, an interrupt or a sleep comes. simavr
// is much quicker over such a burst than over the same instructions one by one.
static void run_burst(Chip *chip, avr_cycle_count_t cycle) {
    avr_t *avr = chip->avr;
    avr_cycle_timer_slot_p timer = avr->cycle_timers.timer;
    if (timer && timer->when < cycle) cycle = timer->when;
    int may_escalate = chip->watchdog->watchdog.pending, asleep = avr->state == cpu_Sleeping;
    avr->run_cycle_count = cycle > avr->cycle && !may_escalate ? cycle - avr->cycle : 1;
    avr_run(avr);
    if (avr->state == cpu_Sleeping) chip->step_began_at = avr->cycle;
    if (may_escalate) {
        escalate_watchdog(chip);
    } else {
        chip->watchdog_clear_at = avr->cycle;
    }
    if (chip->was_reset) {
        after_reset(chip);
    } else if (is_entering_handler(avr)) {
        // simavr enters a handler in no time, which would flatter the edge rate.
        avr->cycle += 2 + avr->address_size + (asleep ? WAKE_CYCLES : 0);
    }
}

static void run_instruction(Chip *chip) { run_burst(chip, 0); }

static int is_alive(const avr_t *avr) {
    return avr->state == cpu_Running || avr->state == cpu_Sleeping;
}

static void run_until(Chip *chip, avr_cycle_count_t cycle) {
    chip->until = cycle;
    while (chip->avr->cycle < cycle && is_alive(chip->avr)) run_burst(chip, cycle);
}

// simavr's ATmega2560 lacks the pin-change interrupt of port K.
static void add_port_k_interrupt(avr_t *avr) {
    enum { VECTOR = 11, GROUP = 2, PCIFR = 0x3B, PCICR = 0x68, PCMSK2 = 0x6D };
    for (avr_io_t *io = avr->io_port; io; io = io->next) {
        avr_ioport_t *port = (avr_ioport_t *)io;
        if (strcmp(io->kind, "port") || port->name != 'K' || port->r_pcint) continue;
        port->r_pcint = PCMSK2;
        port->pcint = (avr_int_vector_t){
            .vector = VECTOR,
            .enable = AVR_IO_REGBIT(PCICR, GROUP),
            .raised = AVR_IO_REGBIT(PCIFR, GROUP),
        };
        avr_register_vector(avr, &port->pcint);
    }
}

Chip *chip_open(const char *mcu, const uint8_t *flash, uint32_t size, uint32_t reset_address) {
    avr_global_logger_set(on_log);
    Chip *chip = calloc(1, sizeof *chip);
    avr_t *avr = chip->avr = avr_make_mcu_by_name(mcu);
    avr_init(avr);
    add_port_k_interrupt(avr);
    avr->frequency = CLOCK_HZ;
    avr->vcc = avr->avcc = SUPPLY_MV;
    avr->custom.data = chip;
    avr->sleep = on_sleep;
    memcpy(avr->flash, flash, size);
    avr->codeend = avr->flashend;
    avr->pc = avr->reset_pc = reset_address;
    chip->io = (avr_io_t){.kind = "harness", .reset = on_reset, .ioctl = on_ioctl};
    avr_register_io(avr, &chip->io);
    avr_register_io_write(avr, R_SPL, on_stack_move, &chip->counters);
    avr_register_io_write(avr, R_SPH, on_stack_move, &chip->counters);
    after_reset(chip);
    chip->counters.resets = 0;
    return chip;
}

void chip_close(Chip *chip) {
    avr_terminate(chip->avr);
    free(chip->avr);
    free(chip);
}

// As the reset pin does it, which keeps the RAM.
void chip_reset(Chip *chip) {
    avr_reset(chip->avr);
    avr_regbit_set(chip->avr, chip->avr->reset_flags.extrf);
    after_reset(chip);
}

// Edges of one cycle keep their order.
static void sort_edges(const Edge *edges, Edge *sorted, int count) {
    for (int i = 0; i < count; i++) {
        int at = i;
        for (; at && sorted[at - 1].cycle > edges[i].cycle; at--) sorted[at] = sorted[at - 1];
        sorted[at] = edges[i];
    }
}

// Plays the edges, which are timed from now, and stops `cycles` after the last stop.
int chip_run(Chip *chip, uint32_t cycles, const Edge *unsorted, int count) {
    Edge edges[count + 1];
    sort_edges(unsorted, edges, count);
    avr_cycle_count_t start = chip->until;
    for (const Edge *edge = edges; edge < edges + count; edge++) {
        run_until(chip, start + edge->cycle);
        // A glitch that fell between a handler's reads of two pins would count as two edges.
        while (edge->glitch && chip->avr->interrupts.running_ptr) run_instruction(chip);
        drive_pin(chip, edge->port, edge->bit, edge->high);
    }
    run_until(chip, start + cycles);
    return is_alive(chip->avr);
}

// The Arduino core enables interrupts long before the port starts its timer, which is just before
// it starts its watchdog.
static int has_started(const Chip *chip, int is_port) {
    enum { WDTCSR = 0x60, WDE_AND_30_MS = 0x09 };
    return chip->avr->sreg[S_I] && (!is_port || chip->avr->data[WDTCSR] == WDE_AND_30_MS);
}

// Gives whether the program started its tick within the time.
int chip_run_to_tick(Chip *chip, uint32_t cycles, int is_port) {
    avr_t *avr = chip->avr;
    chip->until = avr->cycle + cycles;
    while (!has_started(chip, is_port) && avr->cycle < chip->until && is_alive(avr)) {
        run_burst(chip, is_port ? avr->cycle + 100 : chip->until);
    }
    chip->until = chip->step_began_at = avr->cycle;
    chip->counters.longest_step_cycles = 0;
    return has_started(chip, is_port);
}

// Sends the main program into an endless loop in the last word of flash.
void chip_hang(Chip *chip, int interrupts_on) {
    avr_t *avr = chip->avr;
    while (avr->interrupts.running_ptr || !avr->sreg[S_I]) run_instruction(chip);
    chip->hung_at = avr->pc;
    avr->pc = avr->flashend - 1;
    avr->flash[avr->pc] = RJMP_TO_ITSELF & 0xFF;
    avr->flash[avr->pc + 1] = RJMP_TO_ITSELF >> 8;
    avr->state = cpu_Running;
    avr_sreg_set(avr, S_I, interrupts_on);
}

void chip_resume(Chip *chip) {
    while (chip->avr->interrupts.running_ptr) run_instruction(chip);
    chip->avr->pc = chip->hung_at;
    avr_sreg_set(chip->avr, S_I, 1);
}

void chip_write(Chip *chip, const uint8_t *bytes, int count) {
    uart_write(&chip->uart, bytes, count);
}

int chip_read(Chip *chip, uint8_t *bytes) { return uart_read(&chip->uart, bytes); }

StepDriver *chip_add_driver(Chip *chip, int m, const uint8_t step[2], const uint8_t dir[2]) {
    driver_attach(&chip->drivers[m], chip->avr, step, dir);
    return &chip->drivers[m];
}

I2cDevice *chip_add_i2c(Chip *chip, int address) {
    i2c_attach(&chip->i2c[chip->i2c_count], chip->avr, address);
    return &chip->i2c[chip->i2c_count++];
}

SpiDevice *chip_add_spi(Chip *chip) {
    spi_attach(&chip->spi, chip->avr);
    return &chip->spi;
}

void chip_set_analog(Chip *chip, int channel, int millivolts) {
    avr_raise_irq(avr_io_getirq(chip->avr, AVR_IOCTL_ADC_GETIRQ, channel), millivolts);
}

uint8_t *chip_data(Chip *chip) { return chip->avr->data; }

uint8_t *chip_flash(Chip *chip) { return chip->avr->flash; }

const Counters *chip_counters(Chip *chip) {
    chip->counters.cycle = chip->avr->cycle;
    chip->counters.overruns = chip->uart.overruns;
    chip->counters.bit_cycles = uart_bit_cycles(&chip->uart);
    return &chip->counters;
}
