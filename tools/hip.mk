# Compiles the HIP programs (examples, benchmark, test programs) with the SDK's hipcc.
#
#   examples/NAME/*.hip           -> build/examples/NAME
#   bench/*.hip                   -> build/bench/NAME
#   tests/e2e/programs/NAME.hip   -> build/tests/NAME
#
# A source names its own targets and libraries in a line such as
#   // hipcc: --offload-arch=gfx942 -lrccl
# Each target costs seconds to compile, so a source that names none gets gfx950 alone.

SDK_EXEC ?= build/bin/morgana sdk exec --
HIP_FLAGS := -std=c++17 -O3 -Wall -Wextra -Iexamples/include

hip_source_flags = $(shell sed -n 's|^// hipcc: ||p' $1)
hip_with_target = $1 $(if $(findstring --offload-arch,$1),,--offload-arch=gfx950)

# hipcc writes no dependency file when it also links, so a program depends on the headers beside it.
define hip_compile
	@mkdir -p $(@D)
	@echo "hipcc $@"
	@$(SDK_EXEC) hipcc $(HIP_FLAGS) $(filter %.hip,$^) $(addprefix -Xlinker ,$(filter %.o,$^)) \
		$(call hip_with_target,$(call hip_source_flags,$(filter %.hip,$^))) -o $@
endef

HIP_HEADERS := $(wildcard examples/include/*.h)
EXAMPLES := $(sort $(patsubst examples/%/,build/examples/%,$(dir $(wildcard examples/*/*.hip))))
TEST_PROGRAMS := $(patsubst tests/e2e/programs/%.hip,build/tests/%,$(wildcard tests/e2e/programs/*.hip))
BENCH_PROGRAMS := $(patsubst bench/%.hip,build/bench/%,$(wildcard bench/*.hip))

.PHONY: bench-packages verbs-packages examples test-programs bench-programs bench conformance soak
examples: $(EXAMPLES)
test-programs: $(TEST_PROGRAMS)
bench-programs: $(BENCH_PROGRAMS) build/bench/kernels_on_pocl

.SECONDEXPANSION:
$(EXAMPLES): build/examples/%: $$(wildcard examples/%/*.hip examples/%/*.h) $(HIP_HEADERS) | sdk
	$(hip_compile)

$(TEST_PROGRAMS): build/tests/%: tests/e2e/programs/%.hip $$(wildcard tests/e2e/programs/*.h tests/e2e/programs/%/*.h) \
		$(HIP_HEADERS) | sdk
	$(hip_compile)

$(BENCH_PROGRAMS): build/bench/%: bench/%.hip $(wildcard bench/*.h bench/*/*.h) $(HIP_HEADERS) | sdk
	$(hip_compile)

verbs-packages: sdk
	@$(MORGANA) sdk install libibverbs-dev

build/examples/rdma_from_kernel build/tests/verbs: | verbs-packages

build/bench/kernels: build/bench/host.o
build/bench/host.o: bench/kernels/host.c bench/kernels/host.h bench/kernels/arithmetic.h | sdk
	@mkdir -p $(@D)
	$(SDK_EXEC) gcc -std=gnu17 -O3 -march=native -mprefer-vector-width=512 -fno-math-errno \
	    -fopenmp -fPIC -Wall -Wextra -c $< -o $@

# The baselines, and rocBLAS.
bench-packages: sdk
	@$(MORGANA) sdk install pocl-opencl-icd ocl-icd-opencl-dev libopenblas-dev librocblas-dev libibverbs-dev

build/bench/matrix_products: | bench-packages
build/bench/kernels_on_pocl: bench/kernels_on_pocl.cpp build/bench/host.o $(wildcard bench/*.h bench/*/*.h) | bench-packages
	$(SDK_EXEC) g++ -std=c++17 -O2 -Wall -Wextra $(filter-out %.h,$^) -fopenmp -lOpenCL -o $@

# `make bench BENCH="--only kernels"` passes options on.
bench: bench-programs build/examples/ddp_mlp
	@python3 bench/bench.py $(BENCH)

# `make conformance SUITES="rocblas rocfft"` runs some of the suites.
conformance: test-build
	@PYTHONPATH=tests $(PYTHON) -m conformance $(SUITES)

build/soak/load: tests/soak/load.hip tests/e2e/programs/cases.h $(HIP_HEADERS) | sdk
	$(hip_compile)

soak: test-build build/soak/load
	@$(PYTHON) -m pytest -m soak tests/soak
