#include "gauges.h"

#include "base/text.h"

#include <math.h>

#define HOUR 3600.0

struct level pcie_level(struct pcie_link link) {
  struct level level = {.value = NAN};
  if (link.generation)
    TEXT_APPEND(level.text, " ", "Gen%d", link.generation);
  if (link.width)
    TEXT_APPEND(level.text, " ", "x%d", link.width);
  if (link.generation && link.width)
    level.value = ldexp(link.width, link.generation);
  return level;
}

static void describe_rate(struct observation *rate) {
  static const char *const whose[] = {[REFERENCE_SIBLINGS] = "like ports at",
                                      [REFERENCE_PAST] = "ran at",
                                      [REFERENCE_DESIGN] = "the configuration expects"};
  TEXT_COPY(rate->signature, rate->level.text);
  observation_say(rate, "the port runs at %s, and %s %s", rate->level.text,
                  whose[rate->expected_from], rate->expected.text);
  rate->advice = "check its cable and the switch port";
}

static void describe_pcie(struct observation *pcie) {
  static const char *const whose[] = {[REFERENCE_SIBLINGS] = "like cards have",
                                      [REFERENCE_PAST] = "it had",
                                      [REFERENCE_DESIGN] = "card and slot allow"};
  TEXT_COPY(pcie->signature, pcie->level.text);
  observation_say(pcie, "its PCIe link is %s, and %s %s", pcie->level.text,
                  whose[pcie->expected_from], pcie->expected.text);
  pcie->advice = "reseat the card in its slot";
  if (pcie->design.value < pcie->expected.value)
    pcie->advice = "its slot allows no more; move the card, or check the BIOS's settings";
}

static void describe_flaps(struct observation *flaps) {
  const struct occurrence *losses = &flaps->events;
  bool is_group = flaps->gathers;
  snprintf(flaps->signature, sizeof flaps->signature, "%.0f", losses->wall_seconds);
  if (is_group)
    observation_say(flaps, "its ports lost their links together");
  else if (losses->count == 1 || flaps->is_warning)
    observation_say(flaps, "it lost its link");
  else
    observation_say(flaps, "it flaps, and lost its link");
  if (losses->count == 1)
    observation_say(flaps, " once");
  else
    observation_say(flaps, " %d times within a day", losses->count);
  if (losses->seconds >= flaps->gauge->event.grave_seconds)
    observation_say(flaps, ", for %.0f minutes in all", losses->seconds / 60);
  if (!is_group)
    flaps->advice =
        flaps->is_warning ? "check its cable if that recurs" : "reseat or replace its cable";
}

static void describe_errors(struct observation *errors, const char *kind, const char *advice) {
  TEXT_COPY(errors->signature, kind);
  observation_say(errors, "%s errors keep rising, %.0f in the last hour", kind,
                  errors->share_of_limit * PORT_HIGH_ERRORS_PER_HOUR);
  errors->advice = advice;
}

static void describe_link_errors(struct observation *errors) {
  describe_errors(errors, "symbol or receive", "clean or replace its cable");
}

static void describe_pcie_errors(struct observation *errors) {
  describe_errors(errors, "PCIe (AER)", "reseat the card in its slot");
}

static double errors_limit(int counter) {
  (void)counter;
  return PORT_HIGH_ERRORS_PER_HOUR;
}

const struct gauge port_state_gauge = {"state", OBSERVED_STATE, .medium = "network"};

/* Width is no measure by itself: two lanes of one generation carry as much as four of the last.
 * One port on a newer switch, or one card in a better slot, is lucky. */
const struct gauge port_rate_gauge = {
    "rate",
    OBSERVED_LEVEL,
    .medium = "network",
    .is_routine = true,
    .has_lucky_ones = true,
    .describe = describe_rate,
};
const struct gauge card_pcie_gauge = {
    "pcie",
    OBSERVED_LEVEL,
    .medium = "pcie",
    .is_routine = true,
    .has_lucky_ones = true,
    .describe = describe_pcie,
};

/* One long loss is mostly a repair, or a switch's upgrade. */
const struct gauge port_flaps_gauge = {
    "flaps",
    OBSERVED_EVENT,
    .medium = "network",
    .is_routine = true,
    .event = {.window_seconds = 24 * HOUR,
              .quiet_seconds = 6 * HOUR,
              .grave_count = 3,
              .grave_seconds = 120,
              .lone_seconds = 600},
    .describe = describe_flaps,
};

const struct gauge port_errors_gauge = {
    "link_errors",
    OBSERVED_COUNTER,
    .medium = "network",
    .only_warns = true,
    .is_routine = true,
    .counter = {.window_seconds = HOUR,
                .limit = errors_limit,
                .earlier_rises = 2,
                .held_seconds = HOUR,
                .excused_by = "flaps"},
    .describe = describe_link_errors,
};
const struct gauge card_errors_gauge = {
    "pcie_errors",
    OBSERVED_COUNTER,
    .medium = "pcie",
    .only_warns = true,
    .is_routine = true,
    .counter = {.window_seconds = HOUR,
                .limit = errors_limit,
                .earlier_rises = 2,
                .held_seconds = HOUR},
    .describe = describe_pcie_errors,
};

const struct gauge port_hang_gauge = {"hang", OBSERVED_STATE, .medium = "network",
                                      .only_warns = true, .is_routine = true};
const struct gauge port_unused_gauge = {"unused", OBSERVED_STATE, .medium = "network",
                                        .only_warns = true, .is_routine = true};
const struct gauge card_slot_gauge = {"slot", OBSERVED_STATE, .medium = "pcie", .only_warns = true,
                                      .is_routine = true};
const struct gauge port_count_gauge = {"count", .kind = OBSERVED_STATE};

const struct gauge *const port_gauges[] = {&port_state_gauge,
                                           &port_rate_gauge,
                                           &port_flaps_gauge,
                                           &port_errors_gauge,
                                           &port_hang_gauge,
                                           &port_unused_gauge,
                                           &port_count_gauge,
                                           &card_pcie_gauge,
                                           &card_errors_gauge,
                                           &card_slot_gauge,
                                           NULL};
