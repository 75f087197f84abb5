CHECK_SOURCES = src/check/heat_map.c src/check/html.c src/check/inspection.c \
	src/check/page.c src/check/remarks.c src/check/topology.c src/check/trial.c \
	src/check/verdict.c src/check/wiring.c
