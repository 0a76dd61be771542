# Compiles the GPU's part of PyTorch. `build` runs it in its directory, and counts the names that it prints.
SHELL := /bin/bash
.DELETE_ON_ERROR:
.SUFFIXES:
aten := src/aten/src/ATen
csrc := src/torch/csrc

# ---- What to compile, in the order of need

kernels = $(foreach name,$1,$(wildcard $(aten)/native/hip/$(name).hip $(aten)/native/hip/$(name).cpp))

c10 := $(wildcard src/c10/hip/*.cpp) src/c10/hip/impl/HIPGuardImpl.cpp
nvrtc := $(aten)/hip/nvrtc_stub/ATenNVRTC.cpp

# The units of libtorch_python that differ in a ROCm build. They take the place of Debian's by symbol interposition.
bindings := $(addprefix $(csrc)/,stub.c $(addsuffix .cpp,Module Generator Storage StorageMethods StorageSharing \
    distributed/c10d/init distributed/c10d/python_comm_hook \
    $(addprefix cuda/,Module Event Stream Graph MemPool GdsFile utils python_comm python_nccl \
        shared/cudart shared/cudnn shared/nvtx)))

# Enough for examples/ddp_mlp.
ddp := gen/ATen/RegisterCUDA.cpp \
    $(filter-out %/LazyNVRTC.cpp,$(wildcard $(addprefix $(aten)/hip/,*.cpp detail/*.cpp impl/*.cpp tunable/*.cpp))) \
    $(addprefix $(csrc)/,$(addsuffix .cpp,CudaIPCTypes cuda/comm cuda/nccl cuda/memory_snapshot \
        cuda/CUDAPluggableAllocator profiler/stubs/cuda \
        $(addprefix distributed/c10d/,ProcessGroupNCCL NCCLUtils FlightRecorder reducer_cuda intra_node_comm))) \
    $(aten)/hip/detail/IndexUtils.hip gen/ATen/UfuncCUDA_add.cu \
    $(call kernels,Blas Resize Equal TensorShapeHIP ReduceOps Activation HIPScalar TensorFactories RecordStream \
        FillKernel Copy BinaryMulKernel BinaryDivTrueKernel CompareEQKernel CompareKernels Shape Reduce \
        ReduceSumProdKernel ReduceMomentKernel ReduceLogicKernel TensorCompare ActivationThresholdKernel \
        BinaryMiscOpsKernels PointwiseOpsKernel ForeachBinaryOpScalar ForeachBinaryOpScalarList ForeachBinaryOpList \
        ForeachPointwiseOp ForeachTernaryOp ForeachUnaryOp)

# Enough for transformers, mixed precision and FSDP.
models := $(aten)/native/transformers/hip/sdp_utils.cpp $(aten)/hip/Sleep.hip \
    $(call kernels,DistributionNormal DistributionUniform DistributionRandomKernel RangeFactories SoftMax \
        layer_norm_kernel Indexing Embedding Loss ActivationGeluKernel UnaryOpsKernel UnaryGeometricTanhKernel \
        PowKernel TriangularOps AbsKernel UnarySignKernels BinaryBitwiseOpsKernels Dropout IndexKernel \
        BinaryMiscBackwardOpsKernels ReduceArgMaxKernel ReduceMaxValuesKernel ReduceNormKernel ForeachReduceOp \
        ForeachBinaryOpScalarTensor UnaryFractionKernels UnarySpecialOpsKernel UnaryLogKernels ScatterGatherKernel \
        ScanKernels CumsumKernel Nonzero Lerp MaxMinElementwiseKernel BinaryLogicalOpsKernels AmpKernels jit_utils \
        TensorShape)

# Sorting, convolutional nets and FFTs.
more := $(wildcard $(aten)/miopen/*.cpp $(aten)/native/miopen/*.cpp) $(aten)/hip/cub.hip \
    $(aten)/hip/cub-RadixSortPairs.hip $(call kernels,Sort SortStable SortImpl TensorTopK SpectralOps EmbeddingBag \
        ReduceMinValuesKernel EmbeddingBackwardKernel TensorModeKernel DilatedMaxPool2d AveragePool2d Normalization ConvolutionMM2d)

common := $(ddp) $(models) $(more)

# A second target nearly doubles a unit's time, and Debian's rocFFT and MIOpen cannot serve gfx950 anyway.
also_for_gfx950 := $(ddp) $(models)

# Everything else that is dense, except Composable Kernel's matrix products and the fused attentions.
rest := $(filter-out $(common) $(aten)/native/hip/ck_%,$(call kernels,*) \
    $(wildcard $(aten)/hip/*.hip $(aten)/native/hip/linalg/*.cpp))

objects = $(patsubst %,obj/%.o,$1)
.PHONY: ddp common all
ddp: $(call objects,$(c10) $(nvrtc) $(bindings) $(ddp))
common: ddp $(call objects,$(common))
all: common $(call objects,$(rest))

# Prints those of a list's objects that exist.
objects-of-%:
	@echo $(wildcard $(call objects,$($*)))

# ---- How to compile. The definitions are those of PyTorch's own CMake files.

# Data types that get no kernels, except those that copy and fill.
OMIT := ComplexHalf ComplexFloat ComplexDouble Double Char Short UInt16 UInt32 UInt64 \
    Float8_e5m2 Float8_e5m2fnuz Float8_e4m3fn Float8_e4m3fnuz
omit = $(foreach type,$(OMIT),-D$(type)_OMITTED=~,OMIT -Dk$(type)_OMITTED=~,OMIT)
$(call objects,$(call kernels,FillKernel Copy HIPScalar)): omit :=

flags := -std=c++17 -fPIC -w -fclang-abi-compat=17 -DNDEBUG -D_GLIBCXX_USE_CXX11_ABI=1 -DAT_PER_OPERATOR_HEADERS \
    -DUSE_ROCM -D__HIP_PLATFORM_AMD__=1 -DROCM_VERSION=70204 -DTORCH_HIP_VERSION=702 -DHIPBLAS_V2 -DHIP_NEW_TYPE_ENUMS \
    -DCUDA_HAS_FP16=1 -D__HIP_NO_HALF_OPERATORS__=1 -D__HIP_NO_HALF_CONVERSIONS__=1 -DFMT_HEADER_ONLY=1 \
    -DTHRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_HIP -DUSE_DISTRIBUTED -DUSE_C10D_GLOO -DUSE_C10D_NCCL -DUSE_NCCL \
    -DUSE_RPC -DUSE_TENSORPIPE -DUSE_KINETO -DONNX_ML=1 -DONNX_NAMESPACE=onnx \
    -DHAVE_AVX2_CPU_DEFINITION -DHAVE_AVX512_CPU_DEFINITION \
    -Isrc -Isrc/aten/src -Igen -I$(aten)/hip -I$(csrc)/api/include -I/usr/include/rccl \
    -isystem trixie/usr/include -isystem trixie/usr/include/kineto
library := $(flags) -fvisibility=hidden -DTORCH_HIP_BUILD_MAIN_LIB
hip := $(library) -x hip -fno-gpu-rdc

flags.cpp := $(library) -O0 -x c++
flags.host := $(hip) -O0 --cuda-host-only --offload-arch=gfx942
flags.gfx942 := $(hip) -O3 --cuda-device-only --offload-arch=gfx942 --no-gpu-bundle-output
flags.gfx950 := $(subst gfx942,gfx950,$(flags.gfx942))
flags.python := $(flags) -O0 -x c++ -DTHP_BUILD_MAIN_LIB -DUSE_C10D -DUSE_NUMPY '-DCUDA_ARCH_FLAGS=gfx942 gfx950' \
    '-DPYBIND11_COMPILER_TYPE="_gcc"' '-DPYBIND11_STDLIB="_libstdcpp"' '-DPYBIND11_BUILD_ABI="_cxxabi1019"' \
    -isystem trixie/usr/include/python3.13 -isystem venv/lib/python3.13/site-packages/numpy/_core/include \
    -Isrc/torch/lib/libshm -I$(csrc)

# $(call make_with,COMMAND) names the unit, and runs COMMAND. A build that is killed leaves no half-written file.
make_with = @mkdir -p $(@D); echo unit $(notdir $<); $1 -o $@.part && mv $@.part $@
pch = -include-pch obj/$1.pch $(flags.$1)

obj/%.pch: prelude.h
	$(call make_with,clang++ $(flags.$*) -fpch-instantiate-templates -S -Xclang -emit-pch $<)
obj/python.pch: $(csrc)/jit/python/pybind_utils.h
	$(call make_with,clang++ $(flags.python) -fpch-instantiate-templates -S -Xclang -emit-pch $<)

$(call objects,$(c10)): obj/%.o: %
	$(call make_with,clang++ $(flags) -O0 -fvisibility=hidden -DC10_HIP_BUILD_MAIN_LIB -c $<)
$(call objects,$(filter %.cpp,$(bindings))): obj/%.o: % | obj/python.pch
	$(call make_with,clang++ $(call pch,python) -c $<)
obj/%.c.o: %.c
	$(call make_with,clang -fPIC -isystem trixie/usr/include -isystem trixie/usr/include/python3.13 -c $<)
obj/%.cpp.o: %.cpp | obj/cpp.pch
	$(call make_with,clang++ $(call pch,cpp) -c $<)

# Each target and the host are commands of their own, because each has its own precompiled header.
obj/%.o.gfx942: % | obj/gfx942.pch
	$(call make_with,clang++ $(call pch,gfx942) $(omit) -cuid=$< -c $<)
obj/%.o.gfx950: % | obj/gfx950.pch
	$(call make_with,clang++ $(call pch,gfx950) $(omit) -cuid=$< -c $<)

bundle = $$(clang++ -print-prog-name=clang-offload-bundler) -type=o -bundle-align=4096 -output=$@.gpu \
    -targets=host-x86_64-unknown-linux-gnu -input=/dev/null \
    $(foreach code,$(filter $@.%,$^),-targets=hipv4-amdgcn-amd-amdhsa--$(code:$@.%=%) -input=$(code))
host = clang++ $(call pch,host) $(omit) -cuid=$< -Xclang -fcuda-include-gpubinary -Xclang $@.gpu -c $<

with_kernels = $(call objects,$(filter %.hip %.cu,$1))
$(call with_kernels,$(common) $(rest)): obj/%.o: % obj/%.o.gfx942 | obj/host.pch
	$(call make_with,$(bundle) && $(host))
$(call with_kernels,$(also_for_gfx950)): %: %.gfx950

include rocblas.mk
