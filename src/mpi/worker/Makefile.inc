# One source makes a worker for each family of MPI.
MPI_WORKER_FILES = src/mpi/worker/buffers.c src/mpi/worker/counters.c src/mpi/worker/hello.c \
	src/mpi/worker/library.c src/mpi/worker/main.c src/mpi/worker/orders.c src/mpi/worker/pace.c \
	src/mpi/worker/pauses.c src/mpi/worker/placement.c src/mpi/worker/ports.c \
	src/mpi/worker/report.c src/mpi/worker/sampler.c src/mpi/worker/samples.c \
	src/mpi/worker/traffic.c src/mpi/worker/exercises.c
MPI_WORKER_FLAGS = $(AM_CPPFLAGS)
MPI_WORKER_LINKED = $(MPI_GPU_LIBS) libmpi_messages.la libhosts.la libsysfs_ports.la $(STORE_LIBS)

if BUILD_MPI_CUDA
MPI_WORKER_FILES += src/mpi/worker/gpu.c src/mpi/worker/nvshmem.c
MPI_WORKER_FLAGS += -DHAVE_CUDA $(CUDA_CPPFLAGS)
MPI_GPU_LIBS = libgpu.la

check_LTLIBRARIES += tests/sim/libmpi_nvshmem.la
tests_sim_libmpi_nvshmem_la_SOURCES = tests/sim/mpi_nvshmem.c
tests_sim_libmpi_nvshmem_la_CPPFLAGS = $(CUDA_CPPFLAGS)
tests_sim_libmpi_nvshmem_la_LDFLAGS = -module -avoid-version -rpath /nowhere
endif

if BUILD_MPI_WORKER
pkglibexec_PROGRAMS += linkprobe-mpi
linkprobe_mpi_SOURCES = $(MPI_WORKER_FILES)
linkprobe_mpi_CPPFLAGS = $(MPI_WORKER_FLAGS) $(MPICH_CFLAGS:-I%=-isystem %)
linkprobe_mpi_LDADD = $(MPI_WORKER_LINKED) $(MPICH_ARMCI_LIBS) $(MPICH_LIBS)
if BUILD_MPI_RMA
linkprobe_mpi_SOURCES += src/mpi/worker/rma.c
linkprobe_mpi_CPPFLAGS += -DHAVE_ARMCI
endif

check_LTLIBRARIES += tests/sim/libmpi_faults.la
tests_sim_libmpi_faults_la_SOURCES = tests/sim/mpi_faults.c
tests_sim_libmpi_faults_la_CPPFLAGS = $(MPICH_CFLAGS:-I%=-isystem %)
tests_sim_libmpi_faults_la_LDFLAGS = -module -avoid-version -rpath /nowhere
tests_sim_libmpi_faults_la_LIBADD = $(MPICH_LIBS)
endif

if BUILD_OPENMPI_WORKER
pkglibexec_PROGRAMS += linkprobe-openmpi
linkprobe_openmpi_SOURCES = $(MPI_WORKER_FILES)
linkprobe_openmpi_CPPFLAGS = $(MPI_WORKER_FLAGS) $(OPENMPI_CFLAGS:-I%=-isystem %)
linkprobe_openmpi_LDADD = $(MPI_WORKER_LINKED) $(OPENMPI_ARMCI_LIBS) $(OPENMPI_LIBS)
if BUILD_OPENMPI_RMA
linkprobe_openmpi_SOURCES += src/mpi/worker/rma.c
linkprobe_openmpi_CPPFLAGS += -DHAVE_ARMCI
endif
endif

# A worker for a site's own MPI: make linkprobe-site MPICC=/opt/mpi/bin/mpicc
MPICC = mpicc
CLEANFILES += linkprobe-site
.PHONY: linkprobe-site
linkprobe-site: $(MPI_WORKER_FILES) $(MPI_WORKER_LINKED)
	$(AM_V_CCLD)$(LIBTOOL) --quiet --tag=CC --mode=link $(MPICC) $(DEFS) $(MPI_WORKER_FLAGS) \
		$(CPPFLAGS) -std=c11 -pthread $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
