# Finds nvcc and the libraries, and sets the compilers' flags.

VERSION := $(shell sed -n 's/.*kVersion = "\(.*\)";/\1/p' src/base/version.h)
# Raise this in a release after which compiled programs must be built again.
ABI := 1

NVCC ?= $(firstword $(shell command -v nvcc) $(wildcard /usr/local/cuda/bin/nvcc))
NVCC_MAJOR := $(if $(NVCC),$(shell $(NVCC) --version | sed -n 's/.*release \([0-9]*\).*/\1/p'))
NVCC_USABLE := $(shell test 0$(NVCC_MAJOR) -ge 12 && echo 1)
CUDA ?= $(if $(NVCC_USABLE),1,0)

ifeq ($(CUDA),1)
  ifeq ($(NVCC_USABLE),)
    $(error CUDA=1 needs nvcc 12.0 or later; put it on PATH or set NVCC)
  endif
  # The nvcc on PATH may be a script that calls the real one, so we ask it where it lives.
  nvcc_says = $(shell $(NVCC) --dryrun -E -x cu /dev/null 2>&1 | sed -n 's/^.. $(1)=//p')
  CUDA_ROOT := $(realpath $(firstword $(call nvcc_says,TOP) $(call nvcc_says,_HERE_)/..))
  # Later cards compile the PTX of the newest portable target: code for "90a" runs there alone.
  PTX_ARCH := $(lastword $(filter-out %a,$(CUDA_ARCH)))
  GENCODE := $(foreach arch,$(CUDA_ARCH),-gencode=arch=compute_$(arch),code=sm_$(arch)) \
             $(foreach arch,$(PTX_ARCH),-gencode=arch=compute_$(arch),code=compute_$(arch))
  # The run time is linked statically and cuBLAS is loaded on demand, so the programs also start
  # on machines that have nothing of NVIDIA's.
  CUDA_LIBS := $(foreach dir,lib64 lib,-L$(CUDA_ROOT)/$(dir)) -lcudart_static -ldl -lrt
else ifneq ($(NVCC),)
  ifeq ($(NVCC_USABLE)$(MAKELEVEL),0)
    $(info $(NVCC) is older than 12.0: building for the CPU alone)
  endif
endif

# Debian keeps OpenBLAS's variants side by side. The OpenMP one starts no threads of its own.
MULTIARCH := $(shell $(CXX) -print-multiarch 2>/dev/null)
BLAS_DIR := $(wildcard /usr/lib/$(MULTIARCH)/openblas-openmp)
BLAS_CFLAGS ?= $(if $(BLAS_DIR),-I/usr/include/$(MULTIARCH)/openblas-openmp,$(shell \
                 pkg-config --cflags openblas 2>/dev/null))
BLAS_LIBRARY ?= $(BLAS_DIR:%=%/)libopenblas.so.0
FEAT_CFLAGS := $(shell pkg-config --cflags kissfft-float sndfile 2>/dev/null)
FEAT_LIBS := $(shell pkg-config --libs kissfft-float sndfile 2>/dev/null)

MPI_CFLAGS ?= $(shell pkg-config --cflags ompi-c 2>/dev/null)
MPI_LIBS ?= $(shell pkg-config --libs ompi-c 2>/dev/null)
MPI ?= $(if $(MPI_LIBS),1,0)
MPI_INCLUDES := $(patsubst -I%,-isystem %,$(MPI_CFLAGS)) -DOMPI_SKIP_MPICXX

ONNX ?= $(if $(wildcard /usr/include/onnx/onnx_pb.h),$(shell pkg-config --exists protobuf && echo 1))
ONNX_CFLAGS ?= -DONNX_ML -DONNX_NAMESPACE=onnx
ONNX_LIBS ?= -lonnx -lonnx_proto -lprotobuf

LANGUAGE := -std=c++20 -fopenmp-simd -Wall -Wextra -Wshadow -Wno-missing-field-initializers
INCLUDES := -Isrc -Itests -I$(BUILD)/include $(patsubst -I%,-isystem %,$(BLAS_CFLAGS) $(FEAT_CFLAGS))

# No -fno- flag changes a result; they let loops with conditions be vectorised. GCC 12's
# -Wrestrict misfires inside std::string.
COMPILE_CC := $(CXX) $(LANGUAGE) $(INCLUDES) -fPIC -fno-semantic-interposition -fno-math-errno \
              -fno-trapping-math -Wno-restrict $(CPPFLAGS) $(CXXFLAGS)
# fmt 9 needs FMT_USE_CONSTEXPR under nvcc, and nvcc 12.0 fails on its templates of strings. Warning
# 20011 is for a kernel that calls a host function, which it would silently leave out.
COMPILE_CU := $(NVCC) -std=c++20 -ccbin $(CXX) -Isrc -I$(BUILD)/include $(GENCODE) \
              --expt-relaxed-constexpr -DFMT_USE_CONSTEXPR=1 -DFMT_USE_NONTYPE_TEMPLATE_ARGS=0 \
              --diag-error=20011 -Xcompiler=-fPIC,-Wall $(NVCCFLAGS)
LINK := $(CXX) -pthread -Wl,--as-needed -L$(BUILD)/lib -Wl,-rpath,'$$ORIGIN/../lib' $(LDFLAGS)
