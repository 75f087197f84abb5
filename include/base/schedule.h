/* Rounds of disjoint pairs in which every one of `count` members meets every other once. */
#ifndef SCHEDULE_H
#define SCHEDULE_H

int schedule_rounds(int count);

/* The partner of `member` in `round`, or -1 if it sits that round out. */
int schedule_partner(int count, int round, int member);

#endif
