// A SAMD21 on its own USB, after Arduino's core: a write waits for the packet before it, whatever
// availableForWrite says, a conversion is slow, and Wire has no timeout.
#define ARDUINO_ARCH_SAMD
#define F_CPU 48000000L
#define SerialUSB Serial

inline Quirks quirks = {.blocks_ms = 70, .stated_room = 63, .shares_lines = true, .analog_us = 850};
struct WireDouble : WireBase {};
struct Uart : SerialDouble {};

struct Register {
    uint32_t reg;
    struct {
        uint8_t SYNCBUSY, PRESCALER, BK1RDY;
    } bit;
};
struct Tcc {
    Register PERB, SYNCBUSY, CCB[4];
};
struct TcCount16 {
    Register CTRLA, CC[2], INTENSET, INTFLAG;
};
struct Tc {
    TcCount16 COUNT16;
};
inline Tcc tccs[3];
inline Tc TC3[1], TC5[1];
inline struct {
    Register CTRLB, STATUS, CLKCTRL, GENDIV, GENCTRL, CONFIG, CTRL, CLEAR;
} ADC[1], GCLK[1], WDT[1];
inline struct {
    struct {
        struct {
            Register EPSTATUS;
        } DeviceEndpoint[8];
    } DEVICE;
} USB[1];

const int ADC_CTRLB_PRESCALER_DIV32_Val = 3, TCC_INST_NUM = 3, PINS_COUNT = PINS, NOT_ON_PWM = -1;
const int NOT_AN_INTERRUPT = -1, EXTERNAL_INT_NMI = 16, PIN_ATTR_ANALOG = 2, PIN_ATTR_PWM = 8;
enum { GCM_WDT, GCM_TCC2_TC3, GCM_TC4_TC5, TC3_IRQn, TC5_IRQn, WDT_CLEAR_CLEAR_KEY = 0xA5 };
const uint32_t TC_CTRLA_MODE_COUNT16 = 0, TC_CTRLA_ENABLE = 2, TC_CTRLA_WAVEGEN_MFRQ = 32;
const uint32_t TC_INTENSET_MC0 = 16, TC_INTFLAG_MC0 = 16, WDT_CONFIG_PER_1K = 7,
               WDT_CTRL_ENABLE = 2;
const uint32_t GCLK_CLKCTRL_CLKEN = 1, GCLK_GENCTRL_GENEN = 1, GCLK_GENCTRL_SRC_OSCULP32K = 1;
#define GCLK_CLKCTRL_GEN uint32_t
#define GCLK_CLKCTRL_ID uint32_t
#define GCLK_GENDIV_ID uint32_t
#define GCLK_GENCTRL_ID uint32_t
#define NVIC_SystemReset reset_chip
inline void NVIC_SetPriority(int, int) {}
inline void NVIC_EnableIRQ(int) {}
inline long min(long a, long b) { return a < b ? a : b; }

#define GetTCNumber(output) ((output) / 4)
#define GetTCChannelNumber(output) ((output) % 4)
inline void *GetTC(int output) { return &tccs[GetTCNumber(output)]; }
inline struct {
    struct Description {
        int ulExtInt, ulPWMChannel;
        uint32_t ulPinAttribute;
    };
    Description operator[](uint8_t pin) {
        bool pwm = has_pwm(pin);
        return {pin == 4 ? EXTERNAL_INT_NMI : pin % 16, pwm ? pin : NOT_ON_PWM, pwm * 8u};
    }
} g_APinDescription;

inline void analogWrite(uint8_t pin, int value) {
    if (!tccs[pin / 4].PERB.reg) tccs[pin / 4].PERB.reg = 0xFFFF;
    tccs[pin / 4].CCB[pin % 4].reg = value << 8;
    machine.pins[pin].modulated = true;
}

void TC5_Handler();

inline void follow_registers() {
    for (uint8_t pin = 0; pin < 12; pin++) {
        uint32_t period = tccs[pin / 4].PERB.reg + 1;
        if (!machine.pins[pin].modulated) continue;
        modulate(pin, tccs[pin / 4].CCB[pin % 4].reg, period);
        machine.pins[pin].hz = F_CPU / period;
    }
    if (ADC->CTRLB.bit.PRESCALER) quirks.analog_us = 60;
    USB->DEVICE.DeviceEndpoint[3].EPSTATUS.bit.BK1RDY = machine.unsent_bytes > 0;
    bool enabled = WDT->CTRL.reg & WDT_CTRL_ENABLE, fed = WDT->CLEAR.reg == WDT_CLEAR_CLEAR_KEY;
    if (enabled && (fed || !machine.watchdog_us)) start_watchdog(244 << WDT->CONFIG.reg);
    WDT->CLEAR.reg = 0;
    if (TC5->COUNT16.CTRLA.reg & TC_CTRLA_ENABLE && !machine.timer_us) {
        start_timer((TC5->COUNT16.CC[0].reg + 1) / 48, TC5_Handler);
    }
}
