/* Describes the judged ports in a sweep's records and metrics. */
#ifndef PORT_REPORT_H
#define PORT_REPORT_H

#include "model/sweep.h"
#include "port.h"

void port_report(const struct port_host *host, struct sweep *sweep);

#endif
