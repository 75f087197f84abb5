/* The circle method: one member stays put while the others turn around it. */
#include "base/schedule.h"

int schedule_rounds(int count) {
  return count < 2 ? 0 : count - 1 + count % 2;
}

int schedule_partner(int count, int round, int member) {
  if (count < 2)
    return -1;
  int circle = count - 1 + count % 2;
  int partner = member == circle ? round : (2 * round - member + circle) % circle;
  if (partner == member)
    partner = circle;
  return partner < count ? partner : -1;
}
