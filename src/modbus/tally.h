/* All that a device has said of one value, and the reading that a poll makes of it. Some alarms
 * clear when they are read, so a second reply may replace only a zero. What a poll cannot publish
 * is kept as a spare, which takes the place of the next zero. Pure. */
#ifndef MODBUS_TALLY_H
#define MODBUS_TALLY_H

#include "modbus/reading.h"

struct mb_words {
  uint16_t at[MB_MAX_WORDS];
};

/* Starts as all zeros but for the value. */
struct mb_tally {
  struct mb_value value;
  struct mb_words said; /* in this poll */
  struct mb_words spare;
  bool spare_is_new; /* since the last poll ended */
  struct mb_reading reading;
};

bool mb_words_are_zero(struct mb_words words);

/* Whether one of the registers that `key_words` has a bit for is zero. */
bool mb_words_lack(struct mb_words words, unsigned key_words);

void mb_tally_add(struct mb_tally *tally, struct mb_words words);

/* For a reply that came after its time-out. */
void mb_tally_add_late(struct mb_tally *tally, struct mb_words words);

/* Ends a poll and sets the reading. `settled` says that the poll read the value and believes the
 * zeros in it. */
void mb_tally_close(struct mb_tally *tally, bool settled);

#endif
