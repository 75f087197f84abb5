PROBE_KINDS += port
TYPE_LISTS += src/port/types.def

if BUILD_LINKPROBE
noinst_LTLIBRARIES += libport_options.la
libport_options_la_SOURCES = src/port/options.c
linkprobe_LDADD += libport_options.la
linkprobe_SOURCES += src/port/card.c src/port/counters.c src/port/gauges.c src/port/groups.c \
	src/port/identity.c src/port/interface.c src/port/list.c src/port/memory.c \
	src/port/observe.c src/port/owner.c src/port/probe.c src/port/readers.c src/port/report.c \
	src/port/roles.c src/port/survey.c
endif

if BUILD_SWEEP_PLUGINS
plugin_LTLIBRARIES += plugins/rdma_port.la
plugins_rdma_port_la_SOURCES = plugins/sweep/rdma_port.c
plugins_rdma_port_la_CPPFLAGS = $(PLUGIN_COMPILE)
plugins_rdma_port_la_LDFLAGS = $(PLUGIN_LINK)
plugins_rdma_port_la_LIBADD = libport_options.la $(SWEEP_PLUGIN_LIBS)
endif
