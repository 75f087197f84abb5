if BUILD_GPU_WORKER
noinst_LTLIBRARIES += libgpu.la
libgpu_la_SOURCES = src/cuda/affinity.c src/cuda/claim.c src/cuda/driver.c
libgpu_la_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS) $(HWLOC_CFLAGS)
libgpu_la_LIBADD = $(HWLOC_LIBS)
endif
