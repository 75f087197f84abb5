if BUILD_LINKPROBE
noinst_LTLIBRARIES += libverdict.la
libverdict_la_SOURCES = src/verdict/amend.c src/verdict/baseline.c src/verdict/blame.c \
	src/verdict/faults.c src/verdict/gathering.c src/verdict/hidden_trunk.c \
	src/verdict/inherit.c src/verdict/judge.c src/verdict/levels.c src/verdict/observations.c \
	src/verdict/observed_counters.c src/verdict/observed_events.c src/verdict/observed_levels.c \
	src/verdict/observed_rates.c src/verdict/past.c src/verdict/proof.c src/verdict/recall.c \
	src/verdict/references.c src/verdict/relapses.c src/verdict/shift.c src/verdict/siblings.c \
	src/verdict/witnesses.c
VERDICT_LIBS = libverdict.la $(MODEL_LIBS)

if BUILD_UNIT_TESTS
verdict_unit_tests = tests/unit/blame tests/unit/histories tests/unit/judge
check_PROGRAMS += $(verdict_unit_tests)
TESTS += $(verdict_unit_tests)
tests_unit_blame_SOURCES = tests/unit/blame.c tests/unit/verdicts.h tests/unit/site.h
tests_unit_blame_LDADD = $(VERDICT_LIBS) $(CMOCKA_LIBS)
tests_unit_histories_LDADD = $(VERDICT_LIBS) $(CMOCKA_LIBS)
tests_unit_judge_LDADD = $(VERDICT_LIBS) $(CMOCKA_LIBS)
endif
endif
