if BUILD_LINKPROBE
noinst_LTLIBRARIES += libstore.la
libstore_la_SOURCES = src/store/failure.c src/store/history_episodes.c \
	src/store/history_levels.c src/store/history_log.c src/store/known_faults.c \
	src/store/state_files.c src/store/state_folder.c src/store/state_pauses.c src/store/store.c \
	src/store/upgrade_version1.c src/store/upgrade_version2.c src/store/upgrade_version2_gpus.c \
	src/store/upgrade_version2_ports.c
STORE_LIBS = libstore.la $(VERDICT_LIBS)
endif
