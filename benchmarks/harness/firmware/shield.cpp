// The motor `drive` on M1 of an Adafruit Motor Shield V2, with no library but Wire.
#include <Wire.h>

static bool set_channel(uint8_t channel, uint16_t share) {  // of 4096
    const uint8_t bytes[] = {uint8_t(6 + 4 * channel), 0, uint8_t(share >> 12 << 4), uint8_t(share),
                             uint8_t(share >> 8 & 15)};
    Wire.beginTransmission(0x60);
    Wire.write(bytes, sizeof bytes);
    return Wire.endTransmission() == 0;
}

bool drive_write(int16_t duty) {
    static int8_t last_way = 2;
    int8_t way = (duty > 0) - (duty < 0);
    bool sound = set_channel(8, way ? abs(duty) * 4096L / 1000 : 4096);
    if (way != last_way || !way) {
        sound &= set_channel(10, 4096 * (way >= 0)) & set_channel(9, 4096 * (way <= 0));
    }
    last_way = way;
    return sound;
}

bool drive_make_safe() { return drive_write(0); }

bool drive_begin() {
    Wire.begin();
    Wire.setClock(400000);
    return drive_make_safe();
}
