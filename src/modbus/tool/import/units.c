#include "units.h"

#include "base/parse.h"
#include "hints.h"
#include "words.h"

#include <stdio.h>
#include <string.h>

#define LITRES_PER_US_GALLON 3.785411784
#define KILOPASCALS_PER_PSI 6.894757293168361

static void copy_group(const char *text, regmatch_t group, char copy[static UNIT_SIZE]) {
  snprintf(copy, UNIT_SIZE, "%.*s", (int)(group.rm_eo - group.rm_so), text + group.rm_so);
}

bool unit_split(const char *cell, struct unit_parts *parts) {
  /* "4-20 mA", "2 V to 10 V" */
  static struct pattern range = {
      .text = "^[-+]?[0-9][0-9.,]* ?[^0-9 ^e]{0,3} ?(-|–|—|~|…|\\.\\.+|to|bis) ?[-+]?[0-9]"};
  /* "230 V" is more likely a rating than a factor, and "100 %" a limit. */
  static struct pattern limit = {.text = "^10+ ?%?$"};
  /* "0.1 V", "x10 W", "1/10 °C"; and "V/10", "°C (x10)" */
  static struct pattern leading = {
      .text = "^((x|×|\\*|1/)? ?(10*|[0-9]*[.,][0-9]+)) ?([^0-9/.,^ ].*|)$"};
  static struct pattern trailing = {.text = "^(.*[^ (]) ?\\(?((x|×|\\*|/|÷) ?[0-9][0-9.,]*)\\)?$"};
  /* Any other number, except as in "m3/h" or "1/min". */
  static struct pattern unclear = {
      .text = "(^|[^a-z^0-9/-]|x)[0-9]+($|[^/0-9])|/10|^bit ?[0-9]|e-[0-9]|^(\"|〃|ditt?o)$"};
  /* "0=off, 1=on", "0 - off" */
  static struct pattern states = {.text = "[=:]|^[0-9]+ ?(-|–) ?[a-z]"};
  *parts = (struct unit_parts){0};
  if (is_blank(cell))
    return true;
  if (matches(&range, cell, NULL, 0) || matches(&states, cell, NULL, 0) ||
      strlen(cell) >= UNIT_SIZE)
    return !may_name_scale(cell) && !may_show_fraction(cell);
  regmatch_t groups[5];
  if (!matches(&limit, cell, NULL, 0) && matches(&leading, cell, groups, 5)) {
    copy_group(cell, groups[1], parts->factor);
    copy_group(cell, groups[4], parts->name);
  } else if (matches(&trailing, cell, groups, 3)) {
    copy_group(cell, groups[1], parts->name);
    copy_group(cell, groups[2], parts->factor);
  } else {
    snprintf(parts->name, UNIT_SIZE, "%s", cell);
  }
  bool is_milli_or_mega = strncmp(parts->name, "mw", 2) == 0;
  return !is_milli_or_mega && !matches(&unclear, parts->name, NULL, 0) &&
         !may_name_scale(parts->name);
}

struct conversion unit_conversion(const char *unit, const char *value_name) {
  static const struct {
    const char *words;
    struct conversion conversion;
  } known[] = {
      {"v vac vdc acv dcv vrms volt volts", {"voltage", "V", 1, 0}},
      {"mv millivolts", {"voltage", "V", 1e-3, 0}},
      {"kv kilovolts", {"voltage", "V", 1e3, 0}},
      {"a aac adc aca dca arms amp amps ampere amperes", {"current", "A", 1, 0}},
      {"ma milliamps", {"current", "A", 1e-3, 0}},
      {"ka", {"current", "A", 1e3, 0}},
      {"w wac wdc watt watts", {"power", "W", 1, 0}},
      {"kw kilowatt kilowatts", {"power", "W", 1e3, 0}},
      {"mw", {"power", "W", 1e6, 0}},
      {"wh", {"energy_wh", "Wh", 1, 0}},
      {"kwh", {"energy", "kWh", 1, 0}},
      {"hz hertz", {"frequency", "Hz", 1, 0}},
      {"°c ºc ℃ c degc celsius degreesc degreescelsius", {"temperature", "°C", 1, 0}},
      {"°f ºf ℉ f degf fahrenheit degreesf degreesfahrenheit", {"temperature", "°C", 5.0 / 9, -32}},
      {"rpm umin", {"fanspeed", "rpm", 1, 0}},
      {"lmin lpm", {"flow", "L/min", 1, 0}},
      {"ls lps lsec", {"flow", "L/min", 60, 0}},
      {"lh lph lhr", {"flow", "L/min", 1.0 / 60, 0}},
      {"m3h m³h m3hr m³hr", {"flow", "L/min", 1000.0 / 60, 0}},
      {"gpm usgpm galmin", {"flow", "L/min", LITRES_PER_US_GALLON, 0}},
      {"pa", {"pressure", "kPa", 1e-3, 0}},
      {"hpa mbar", {"pressure", "kPa", 0.1, 0}},
      {"kpa", {"pressure", "kPa", 1, 0}},
      {"mpa", {"pressure", "kPa", 1e3, 0}},
      {"bar barg", {"pressure", "kPa", 100, 0}},
      {"psi psig psid", {"pressure", "kPa", KILOPASCALS_PER_PSI, 0}},
      {"rh", {"humidity", NULL, 1, 0}},
  };
  static struct pattern difference = {
      .text = "delta|Δ|\\bdt\\b|diff|offset|hyster|band|rise|approach|superheat|subcool"};
  struct conversion conversion = {"gauge", NULL, 1, 0};
  char key[KEY_SIZE];
  key_of(unit, key);
  for (size_t i = 0; *key && i < COUNT_OF(known); i++)
    if (is_listed(key, known[i].words))
      conversion = known[i].conversion;
  /* Only the letter's case tells milli from mega. */
  if (strcmp(unit, "mW") == 0)
    conversion.factor = 1e-3;
  if (strcmp(unit, "mPa") == 0)
    conversion.factor = 1e-6;
  if (conversion.offset && matches(&difference, value_name, NULL, 0))
    conversion.offset = 0;
  return conversion;
}
