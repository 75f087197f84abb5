EXTRA_DIST += tests/sim/modbus_devices.py

if HAVE_LIBMODBUS
noinst_LTLIBRARIES += libpolling.la
libpolling_la_SOURCES = src/modbus/backlog.c src/modbus/bus.c src/modbus/exchange.c \
	src/modbus/frame.c src/modbus/line.c src/modbus/manual.c src/modbus/pace.c src/modbus/plan.c \
	src/modbus/port.c src/modbus/request.c src/modbus/rtu.c src/modbus/rtu_unit.c \
	src/modbus/schedule.c src/modbus/stream.c src/modbus/tally.c \
	src/modbus/unit.c src/modbus/unit_request.c src/modbus/unit_values.c src/modbus/unit_zeros.c \
	src/modbus/value.c \
	src/modbus/config/catalog.c src/modbus/config/config.c src/modbus/config/data.c \
	src/modbus/config/endpoint.c src/modbus/config/host.c src/modbus/config/host_poll.c \
	src/modbus/config/item.c src/modbus/config/options.c src/modbus/config/status.c
libpolling_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIBMODBUS_CFLAGS:-I%=-isystem %)
libpolling_la_LIBADD = libbase.la $(LIBMODBUS_LIBS)

modbusprofilesdir = $(pkgdatadir)/modbus-profiles
dist_modbusprofiles_DATA = contrib/modbus-profiles/eastron_sdm630.conf \
	contrib/modbus-profiles/orv3_psu.conf contrib/modbus-profiles/orv3_rpu.conf \
	contrib/modbus-profiles/raritan_xerus.conf contrib/modbus-profiles/schneider_iem3000.conf

if BUILD_UNIT_TESTS
modbus_unit_tests = tests/unit/modbus_alarms tests/unit/modbus_backlog tests/unit/modbus_plan \
	tests/unit/modbus_port tests/unit/modbus_schedule tests/unit/modbus_tally \
	tests/unit/modbus_unit tests/unit/modbus_value
check_PROGRAMS += $(modbus_unit_tests)
TESTS += $(modbus_unit_tests)
tests_unit_modbus_alarms_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_alarms_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=clock_monotonic_seconds
tests_unit_modbus_backlog_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_plan_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_port_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_schedule_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_tally_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_unit_LDADD = libpolling.la $(CMOCKA_LIBS)
tests_unit_modbus_value_LDADD = libpolling.la $(CMOCKA_LIBS)
endif
endif

if BUILD_MODBUS_POLL
plugin_LTLIBRARIES += plugins/modbus_poll.la
plugins_modbus_poll_la_SOURCES = plugins/conf.c plugins/modbus/modbus_poll.c plugins/modbus/publish.c
plugins_modbus_poll_la_CPPFLAGS = $(PLUGIN_COMPILE)
plugins_modbus_poll_la_LDFLAGS = $(PLUGIN_LINK)
plugins_modbus_poll_la_LIBADD = libpolling.la

# -rpath makes libtool build a shared object although it is not installed.
check_LTLIBRARIES += tests/bench/modbus_count.la
tests_bench_modbus_count_la_SOURCES = tests/bench/modbus_count.c
tests_bench_modbus_count_la_CPPFLAGS = $(PLUGIN_COMPILE)
tests_bench_modbus_count_la_LDFLAGS = $(PLUGIN_LINK) -rpath $(abs_builddir)
endif

if BUILD_MODBUS_TOOL
pkglibexec_PROGRAMS += linkprobe-modbus
linkprobe_modbus_SOURCES = src/modbus/tool/address.c src/modbus/tool/conf_file.c \
	src/modbus/tool/conf_syntax.c src/modbus/tool/file.c src/modbus/tool/find.c \
	src/modbus/tool/flags.c src/modbus/tool/main.c src/modbus/tool/place.c \
	src/modbus/tool/read.c src/modbus/tool/read_range.c src/modbus/tool/read_values.c \
	src/modbus/tool/registers.c src/modbus/tool/scan.c src/modbus/tool/values.c \
	src/modbus/tool/import/columns.c src/modbus/tool/import/doubts.c \
	src/modbus/tool/import/entry.c src/modbus/tool/import/header.c src/modbus/tool/import/hints.c \
	src/modbus/tool/import/import.c src/modbus/tool/import/numbering.c \
	src/modbus/tool/import/profile.c src/modbus/tool/import/questions.c \
	src/modbus/tool/import/rows.c src/modbus/tool/import/scaling.c src/modbus/tool/import/sheet.c \
	src/modbus/tool/import/units.c src/modbus/tool/import/words.c
linkprobe_modbus_CPPFLAGS = $(AM_CPPFLAGS) \
	-DPROFILES_FROM_WORKERS='"'`realpath -ms --relative-to=$(pkglibexecdir) $(modbusprofilesdir)`'"'
linkprobe_modbus_LDADD = libpolling.la libos.la -lcsv
endif
