EXTRA_DIST += tests/sim/machines

check_LTLIBRARIES += tests/sim/clock_step.la
tests_sim_clock_step_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere

if BUILD_GPU_WORKER
# One library under both of NVIDIA's names, in sim/. -rpath makes libtool build it shared.
check_LTLIBRARIES += tests/sim/gpu_sim.la
tests_sim_gpu_sim_la_SOURCES = tests/sim/gpu_context.c tests/sim/gpu_file.c tests/sim/gpu_model.c \
	tests/sim/gpu_nvml.h tests/sim/gpu_nvml_links.c \
	tests/sim/gpu_nvml.c tests/sim/gpu_sim.h tests/sim/gpu_stream.c tests/sim/gpu_stream.h \
	tests/sim/gpu_work.c
tests_sim_gpu_sim_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_sim_gpu_sim_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
tests_sim_gpu_sim_la_LIBADD = libbase.la $(JANSSON_LIBS)

check_DATA = sim/libcuda.so.1
CLEANFILES += sim/libcuda.so.1 sim/libnvidia-ml.so.1
sim/libcuda.so.1: tests/sim/gpu_sim.la
	$(AM_V_GEN)$(MKDIR_P) sim && cp tests/sim/.libs/gpu_sim.so $@ && \
		ln -sf libcuda.so.1 sim/libnvidia-ml.so.1
endif
