// Arduino's AVR core: the Uno, Nano and Mega, and the Leonardo's kind. Timer 0 is left to millis().
#include <avr/eeprom.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

namespace poise {
// A 16-bit timer's registers.
struct WideTimer {
    uint8_t control_a, control_b, control_c, unused;
    uint16_t count, top, compare[3];
};

static uint8_t pwm_timers;                                  // a bit for each that is taken
static uint16_t boots __attribute__((section(".noinit")));  // which start-up code leaves alone

struct Core : CoreDefaults<Core> {
    static void start() {
        MCUSR = 0;  // the watchdog is still running after a reset of its own
        wdt_disable();
        ADCSRA = 1 << ADEN | 6;  // 52 us a conversion
        sleep_enable();
    }

    static uint16_t boot_number() { return ++boots; }

    static void idle() {
        cli();
        if (!has_work() && !Serial.available()) {
            sei();  // takes effect one instruction late, so no interrupt slips in before the sleep
            sleep_cpu();
        }
        sei();
    }

    // digitalRead and digitalWrite take 3 us, which would halve the edge rate and the step rate.
#ifdef __AVR_ATmega328P__
    static POISE_INLINE volatile uint8_t *input_of(uint8_t pin) {
        return pin < 8 ? &PIND : pin < 14 ? &PINB : &PINC;
    }
    static POISE_INLINE uint8_t mask_of(uint8_t pin) {
        return 1 << (pin < 14 ? pin % 8 : pin - 14);
    }
#else
    static POISE_INLINE volatile uint8_t *input_of(uint8_t pin) {
        return portInputRegister(digitalPinToPort(pin));
    }
    static POISE_INLINE uint8_t mask_of(uint8_t pin) { return digitalPinToBitMask(pin); }
#endif
    static POISE_INLINE bool read(uint8_t pin) { return *input_of(pin) & mask_of(pin); }

#ifdef SREG
    static POISE_INLINE void write(uint8_t pin, bool high) {
        volatile uint8_t &output = input_of(pin)[2];
        uint8_t mask = mask_of(pin), status = SREG;
        cli();
        output = high ? output | mask : output & ~mask;
        SREG = status;
    }
#endif

    static uint16_t read_analog(uint8_t pin) {
        return analogRead(pin) + analogRead(pin) + analogRead(pin) + analogRead(pin);
    }

    // Some cores have the call but not WIRE_HAS_TIMEOUT. Most modules work at 3.3 V, so the
    // pull-ups that begin() turns on are turned off.
    template <class Bus>
    static void limit_i2c(Bus &bus) {
        bus.setWireTimeout(1000, true);
        digitalWrite(SDA, LOW), digitalWrite(SCL, LOW);
    }

    // A pin-change interrupt, for choice, as attachInterrupt's handler saves every register.
    static bool watch(uint8_t pin) {
        if (volatile uint8_t *enables = digitalPinToPCICR(pin)) {
            *digitalPinToPCMSK(pin) |= 1 << digitalPinToPCMSKbit(pin);
            *enables |= 1 << digitalPinToPCICRbit(pin);
            return true;
        }
        if (digitalPinToInterrupt(pin) == NOT_AN_INTERRUPT) return false;
        attachInterrupt(digitalPinToInterrupt(pin), on_edge, CHANGE);
        return true;
    }

    static uint8_t timer_of(uint8_t pin) {
        uint8_t output = digitalPinToTimer(pin);
        if (output >= TIMER5A) return 5;
        return output >= TIMER4A   ? 4
               : output >= TIMER3A ? 3
               : output >= TIMER2  ? 2
                                   : output >= TIMER1A;
    }

    static volatile WideTimer *wide_timer(uint8_t number) {
#ifdef TCCR5A
        if (number >= 4) return (volatile WideTimer *)(number == 4 ? &TCCR4A : &TCCR5A);
#endif
#ifdef TCCR3A
        if (number == 3) return (volatile WideTimer *)&TCCR3A;
#endif
        return number == 1 ? (volatile WideTimer *)&TCCR1A : nullptr;
    }

    static bool start_pwm(uint8_t pin, uint16_t hz, bool) {
        uint8_t number = timer_of(pin);
        pwm_timers |= 1 << number;
        if (volatile WideTimer *timer = wide_timer(number)) {  // phase-correct, up to `top`
            timer->control_a = 1 << WGM11;
            timer->control_b = 1 << WGM13;
            timer->top = F_CPU / 2 / hz;
            timer->control_b = 1 << WGM13 | 1;
        }
#ifdef TCCR2B
        if (number == 2 && hz > 4000) TCCR2B = 2;  // 3.9 kHz, as the next is too fast for some
#endif
        return digitalPinToTimer(pin) != NOT_ON_TIMER;
    }

    // analogWrite puts its value in the compare register, but takes 255 to mean "always high".
    static void write_pwm(uint8_t pin, uint16_t duty) {
        volatile WideTimer *timer = wide_timer(timer_of(pin));
        uint16_t top = timer ? timer->top : 255;
        uint16_t value = ((uint32_t)top * duty * 131 + 0x10000) >> 17;  // with no division
        analogWrite(pin, duty == 1000 ? 255 : value == 255 ? 254 : value);
    }

    // On COMPB, as Servo and tone() have handlers for COMPA.
    static bool start_timer(uint16_t period_us) {
        uint16_t cycles = F_CPU / 1000000 * period_us;
#ifdef TCCR2B
        if (!(pwm_timers & 1 << 2)) {
            bool slow = cycles > 8 * 256;
            TCCR2A = 1 << WGM21;
            TCCR2B = slow ? 4 : 2;
            OCR2B = OCR2A = cycles / (slow ? 64 : 8) - 1;
            TCNT2 = 0;
            TIFR2 = 1 << OCF2B;
            TIMSK2 = 1 << OCIE2B;
            return true;
        }
#endif
#ifdef TCCR3A
        if (start_wide_timer(3, cycles, TIMSK3)) return true;
#endif
        return start_wide_timer(1, cycles, TIMSK1);
    }

    static bool start_wide_timer(uint8_t number, uint16_t cycles, volatile uint8_t &enables) {
        if (pwm_timers & 1 << number) return false;
        volatile WideTimer *timer = wide_timer(number);
        timer->control_a = 0;
        timer->control_b = 1 << WGM12 | 1;
        timer->compare[0] = cycles - 1;
        timer->compare[1] = cycles - 1;
        timer->count = 0;
        enables = 1 << OCIE1B;
        return true;
    }

    static void start_watchdog() { wdt_enable(WDTO_30MS); }

    // An upload over native USB sets another timeout, and waits for it.
    static POISE_INLINE void feed_watchdog() {
        if ((WDTCSR & 7) == WDTO_30MS) wdt_reset();
    }

    static void restart() { wdt_enable(WDTO_15MS); }

#ifdef USBCON
    // A write that fills the buffer waits to send an empty packet after it.
    static int serial_room() { return Serial.availableForWrite() - 1; }
#endif

    static uint8_t kept() { return eeprom_read_byte(0); }

    static void keep(uint8_t byte) {  // a write takes 3.4 ms, for which the guards must not wait
        if (eeprom_is_ready()) eeprom_update_byte(0, byte);
    }
};
}  // namespace poise

ISR(PCINT0_vect, __attribute__((flatten))) { poise::on_edge(); }
#ifdef PCINT2_vect
ISR(PCINT1_vect, ISR_ALIASOF(PCINT0_vect));
ISR(PCINT2_vect, ISR_ALIASOF(PCINT0_vect));
#endif

// Encoders may interrupt this handler. A period that ends meanwhile is served after it.
ISR(TIMER1_COMPB_vect) {
    static uint8_t owed;
    if (owed++) return;
    do {
        sei();
        poise::on_timer();
        cli();
    } while (--owed);
}
#ifdef TCCR2B
ISR(TIMER2_COMPB_vect, ISR_ALIASOF(TIMER1_COMPB_vect));
#endif
#ifdef TCCR3A
ISR(TIMER3_COMPB_vect, ISR_ALIASOF(TIMER1_COMPB_vect));
#endif
