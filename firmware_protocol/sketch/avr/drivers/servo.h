// A hobby servo, on a 16-bit timer that counts in microseconds. The timer keeps it where it is
// even if the firmware hangs.
#include "../pin.h"

INLINE void servo_write(uint16_t pulse_us, Channel channel, Pin pin) {
    make_output(pin);  // and low until its first pulse, as a floating wire makes it twitch
    if (!pulse_us) return;
    channel.compare[1] = pulse_us >> 8;  // the high byte goes first
    channel.compare[0] = (uint8_t)pulse_us;
    *channel.control |= channel.connect_mask;
}
