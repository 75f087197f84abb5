/* Which network port a sweep uses. What it learns of the hosts' ports is kept in `facts`. */
#ifndef MPI_RAILS_H
#define MPI_RAILS_H

#include "launch/fabric.h"
#include "mpi/messages.h"

/* Sets the fabric's rail for sweep number `turn`, from Rails or else from the ports seen so far.
 * Its home rail is the first that has worked. */
int rails_choose(struct fabric *fabric, const struct facts *facts, int64_t turn,
                 struct error *error);

/* Remembers a host's active RDMA ports, or sets it aside if it cannot use the rail. */
void rails_take_hello(struct fabric *fabric, struct facts *facts, int host,
                      const struct hello *hello);
/* Once the `count` hosts of a launch have said hello. Returns 1 if the rail has changed, so that
 * they must be launched again. */
int rails_settle(struct fabric *fabric, struct facts *facts, const int *hosts, int count,
                 int64_t turn, struct error *error);
/* Once they are ready. A rail that no host's data took is given up, or is an error if Rails names
 * it. */
int rails_confirm(struct fabric *fabric, const int *hosts, int count, struct error *error);

/* Remembers that hosts have reached each other on this sweep's rail. */
void rails_prove(const struct fabric *fabric, struct facts *facts);
bool rails_any_proven(const struct facts *facts);
/* Whether nothing but its active state says that this sweep's rail joins the hosts. */
bool rails_is_guess(const struct fabric *fabric, const struct facts *facts);

#endif
