# The front door: `make` builds, `make demo` and `make test` also fetch what they need.

VENV ?= build/venv
JOBS ?= $(shell nproc)
MORGANA := build/bin/morgana
PYTHON := $(VENV)/bin/python
FUZZ_SECONDS ?= 60
COMMA := ,
MAKEFLAGS += --no-print-directory

.PHONY: all demo demo-torch install deb wheel test test-build sanitize fuzz lint sdk venv configure clean

all: configure
	@cmake --build build -j $(JOBS)

configure:
	@test -e build/build.ninja -o -e build/Makefile || \
	    cmake -S . -B build $(if $(wildcard build/CMakeCache.txt),,$(if $(shell command -v ninja),-G Ninja))

# The build starts only after its tools have been installed, hence the second make.
sdk:
	@tools/host-packages build sdk
	@$(MAKE) all
	@$(MORGANA) sdk install

venv: $(VENV)/requirements.txt
$(VENV)/requirements.txt: tools/requirements.txt
	@tools/host-packages build test
	python3 -m venv $(VENV)
	$(PYTHON) -m pip install --quiet -r $<
	@cp $< $@

demo: sdk
	$(MORGANA) demo

# The first time, this builds as much of PyTorch as the MLP needs. `make demo-torch RUN="--check all"` passes options to `morgana run`.
demo-torch: sdk
	@python=$$(TORCH_OPERATORS=ddp tools/get-framework torch) && export PATH="$${python%/*}:$$PATH" && set -x && \
	    $(MORGANA) run --sdk --gpus-per-node 2 $(RUN) -- torchrun --standalone --nproc_per_node=2 examples/ddp_mlp/ddp_mlp.py

install: all
	@cmake --install build $(if $(PREFIX),--prefix "$(PREFIX)")

deb:
	@tools/host-packages build deb
	@$(MAKE) all
	@cd build && cpack

wheel:
	@tools/host-packages build
	python3 -m pip wheel --no-deps --wheel-dir build .

test-build: sdk venv
	@tools/host-packages test
	@cmake --build build -j $(JOBS) --target tests
	@$(MAKE) -j $(JOBS) examples test-programs build/bench/kernels

test: test-build
	@$(PYTHON) tools/run_tests.py

# $(call build_with,DIRECTORY,OPTIONS,TARGETS) makes a second build inside the first.
define build_with
	@test -e build/$1/build.ninja || cmake -S . -B build/$1 -G Ninja $2
	@cmake --build build/$1 -j $(JOBS) --target $3
endef

sanitize: sdk venv
	$(call build_with,address,-DMORGANA_SANITIZE=address$(COMMA)undefined,tests)
	$(call build_with,thread,-DMORGANA_SANITIZE=thread,tests)
	@$(PYTHON) tools/run_tests.py --sanitizers

fuzz:
	@tools/host-packages build fuzz
	$(call build_with,fuzz,-DCMAKE_C_COMPILER=clang-14 -DMORGANA_SANITIZE=address$(COMMA)undefined -DMORGANA_FUZZ=ON,fuzzers)
	@tools/fuzz $(FUZZ_SECONDS) $(TARGETS)

# The build comes first because clang-tidy needs its generated headers.
lint: venv
	@tools/host-packages build lint
	@$(MAKE) all
	@VENV=$(VENV) tools/lint $(FILES)

clean:
	rm -rf build

include tools/hip.mk
