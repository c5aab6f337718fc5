// A Leonardo, after Arduino's AVR core. The boards with a UART run the real core, in simavr.
#define ARDUINO_ARCH_AVR
#define __AVR__
#define USBCON
#define F_CPU 16000000L

inline Quirks quirks = {.blocks_ms = 250, .analog_us = 52};

struct WireDouble : WireBase {
    void setWireTimeout(uint32_t us, bool) { timeout_us = us; }
};

inline uint16_t timer_words[2][8];  // of timers 1 and 3
#define TCCR1A timer_words[0][0]
#define TCCR3A timer_words[1][0]
inline uint8_t MCUSR, ADCSRA, WDTCSR, TIMSK1, TIMSK3, PCICR, PCMSK0, input_byte, eeprom_byte = 0xFF;
enum {
    ADEN = 7,
    WGM11 = 1,
    WGM12 = 3,
    WGM13 = 4,
    OCIE1B = 2,
    OCIE3B = 2,
    WDTO_15MS = 0,
    WDTO_30MS
};
enum {
    NOT_ON_TIMER,
    TIMER0A,
    TIMER0B,
    TIMER1A,
    TIMER1B,
    TIMER1C,
    TIMER2,
    TIMER3A = 9,
    TIMER4A = 12
};
const int TIMER5A = 16, NOT_AN_INTERRUPT = -1;

#define ISR(vector, ...) ISR_##vector
#define ISR_PCINT0_vect void PCINT0_vect()
#define ISR_TIMER1_COMPB_vect void TIMER1_COMPB_vect()
#define ISR_TIMER3_COMPB_vect void TIMER3_COMPB_vect()
void PCINT0_vect();
void TIMER1_COMPB_vect();  // which timer 3 shares
#define cli noInterrupts
#define sei interrupts
inline void sleep_enable() {}
inline void sleep_cpu() {}
inline void wdt_disable() { machine.watchdog_us = 0; }
inline void wdt_enable(uint8_t code) { start_watchdog(16000 << (WDTCSR = code)); }
inline void wdt_reset() { feed(); }
inline bool eeprom_is_ready() { return true; }
inline uint8_t eeprom_read_byte(uint8_t *) { return eeprom_byte; }
inline void eeprom_update_byte(uint8_t *, uint8_t byte) { eeprom_byte = byte; }

inline uint8_t digitalPinToPort(uint8_t pin) { return pin; }
inline uint8_t digitalPinToBitMask(uint8_t) { return 1; }
inline uint8_t *portInputRegister(uint8_t pin) { return &(input_byte = digitalRead(pin)); }
inline uint8_t *digitalPinToPCICR(uint8_t pin) { return pin >= 8 && pin <= 11 ? &PCICR : nullptr; }
inline uint8_t *digitalPinToPCMSK(uint8_t) { return &PCMSK0; }
inline uint8_t digitalPinToPCICRbit(uint8_t) { return 0; }
inline uint8_t digitalPinToPCMSKbit(uint8_t pin) { return pin - 4; }
inline int digitalPinToInterrupt(uint8_t pin) {
    return pin <= 3 || pin == 7 ? pin : NOT_AN_INTERRUPT;
}

inline uint8_t digitalPinToTimer(uint8_t pin) {
    if (!has_pwm(pin)) return NOT_ON_TIMER;
    return pin == 9 ? TIMER1A : pin == 10 ? TIMER1B : pin == 5 ? TIMER3A : TIMER0A;
}

inline void analogWrite(uint8_t pin, int value) {
    bool wide = digitalPinToTimer(pin) >= TIMER1A;
    uint16_t top = wide ? timer_words[pin == 5][3] : 255;
    machine.pins[pin].hz = wide ? F_CPU / 2 / top : 976;
    modulate(pin, value == 255 ? top : value, top);
}

inline void follow_registers() {
    for (uint8_t pin = 8; pin <= 11; pin++) {
        if (PCICR && PCMSK0 >> (pin - 4) & 1) machine.pins[pin].handler = PCINT0_vect;
    }
    if ((TIMSK1 || TIMSK3) && !machine.timer_us) {
        start_timer((timer_words[TIMSK3 != 0][4] + 1) / 16, [] { TIMER1_COMPB_vect(), sei(); });
    }
}
