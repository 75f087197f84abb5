/* Asks an RTU unit so that it is known which request each reply answers. */
#ifndef MODBUS_RTU_H
#define MODBUS_RTU_H

#include "exchange.h"

/* Like mb_exchange() for the caller's request, but the reply is certain. */
int mb_rtu_ask(struct mb_exchange *exchange, struct error *error);

#endif
