#include "tally.h"

#include <string.h>

static const struct mb_words zeros;

bool mb_words_are_zero(struct mb_words words) {
  return memcmp(&words, &zeros, sizeof words) == 0;
}

/* A bit for each register that is not zero. */
static unsigned filled(struct mb_words words) {
  unsigned registers = 0;
  for (int i = 0; i < MB_MAX_WORDS; i++)
    registers |= words.at[i] ? 1U << i : 0;
  return registers;
}

bool mb_words_lack(struct mb_words words, unsigned key_words) {
  return key_words & ~filled(words);
}

static bool is_whole(const struct mb_tally *tally, struct mb_words words) {
  return !mb_words_lack(words, mb_format_key_words(&tally->value.format));
}

static bool says_no_data(const struct mb_tally *tally, struct mb_words words) {
  struct mb_number number;
  return !mb_decode(&tally->value.format, words.at, &number);
}

/* Whether the value is other than zero. A float with no exponent is as good as zero. */
static bool reports(const struct mb_tally *tally, struct mb_words words) {
  struct mb_number number;
  if (!mb_decode(&tally->value.format, words.at, &number))
    return false;
  return number.kind == MB_FLOAT ? is_whole(tally, words) : number.natural != 0;
}

static bool has_bits_beyond(struct mb_words words, struct mb_words others) {
  for (int i = 0; i < MB_MAX_WORDS; i++)
    if (words.at[i] & ~others.at[i])
      return true;
  return false;
}

/* Whether `words` fill a register that was zero in what was said. They are then taken whole, since
 * registers from two moments could make a number that never was. An unsigned value may be a word of
 * alarms, so there they must not have lost a register either. */
static bool completes(const struct mb_tally *tally, struct mb_words words) {
  if (is_whole(tally, tally->said) && tally->value.format.field_bits)
    return false;
  if (!mb_words_lack(tally->said, filled(words)))
    return false;
  if (tally->value.format.kind == MB_UNSIGNED)
    return !mb_words_lack(words, filled(tally->said));
  return is_whole(tally, words);
}

static void keep_as_spare(struct mb_tally *tally, struct mb_words words) {
  if (!reports(tally, words))
    return;
  tally->spare = words;
  tally->spare_is_new = true;
}

void mb_tally_add(struct mb_tally *tally, struct mb_words words) {
  struct mb_words earlier = tally->said;
  if (mb_words_are_zero(earlier)) {
    tally->said = words;
    return;
  }
  bool replaces;
  if (reports(tally, earlier))
    replaces = completes(tally, words);
  else
    replaces = reports(tally, words) || !says_no_data(tally, earlier);
  if (replaces)
    tally->said = words;
  struct mb_words other = replaces ? earlier : words;
  if (has_bits_beyond(other, tally->said))
    keep_as_spare(tally, other);
}

void mb_tally_add_late(struct mb_tally *tally, struct mb_words words) {
  keep_as_spare(tally, words);
}

static void publish(struct mb_tally *tally, struct mb_words words) {
  tally->reading.valid = true;
  memcpy(tally->reading.words, words.at, sizeof words.at);
}

/* A measurement's spare is stale, and only a true zero can mean that it was an alarm. */
static bool prefers_spare(const struct mb_tally *tally, bool settled) {
  if (mb_words_are_zero(tally->spare) || reports(tally, tally->said))
    return false;
  return tally->value.is_flag || (settled && !says_no_data(tally, tally->said));
}

/* A word of alarms may have more to tell, and gets one further poll to read zero in. */
static bool outlasts_reading(const struct mb_tally *tally) {
  return tally->spare_is_new && !tally->value.is_flag && has_bits_beyond(tally->spare, tally->said);
}

static bool needs_no_check(const struct mb_tally *tally) {
  return reports(tally, tally->said) && (tally->value.is_flag || is_whole(tally, tally->said));
}

void mb_tally_close(struct mb_tally *tally, bool settled) {
  tally->reading.valid = false;
  if (prefers_spare(tally, settled)) {
    publish(tally, tally->spare);
    tally->spare = zeros;
  } else if (settled || needs_no_check(tally)) {
    publish(tally, tally->said);
    if (!outlasts_reading(tally))
      tally->spare = zeros;
  } else {
    keep_as_spare(tally, tally->said);
  }
  if (tally->reading.valid)
    tally->spare_is_new = false;
  tally->said = zeros;
}
