# make demo    differentiate an ODE solver
# make test    run the tests: [ADJOIN_TEST_ALL=1]
# make slow-test  run those of Cargo projects, installations and large libraries
# make bench   time the gradients: [PEER=plugin.so] [SCALE=n] [ROUNDS=n] [ONLY=glob]
#              [SET=applications|further|second] [MODE=forward] [CHART=file.svg]
# make bench-parallel  time parallel gradients on one core and on two: [ONLY=glob]
# make bench-sparse  time a sparse Jacobian beside CasADi's
# make real-projects  fetch real projects, and check a gradient through each: [ONLY=name]
# make plugin  build the plugin for another LLVM: LLVM=19 [INTO=folder]
# make matrix  run the conformance programs with each compiler and for each machine: [LLVMS="19 20 21"]
# make gpu-check  prepare a check and a benchmark of the GPU gradients: [GPU=sm_90]
# make dist    pack an installation as an archive: [DIST=folder]
# make wheel   build the Python package, in target/wheels
# make python-test, make python-bench  test or time it, beside PyTorch and JAX: [PYTHON_ENV=folder]
# make lint    check formatting, clippy and the API docs
#
# Each target first installs the Debian or Ubuntu packages that it lacks.

BUILD_PACKAGES := g++ llvm-22-dev clang-22 lld-22 libpolly-22-dev libzstd-dev
TEST_PACKAGES := $(BUILD_PACKAGES) llvm-22 flang-22 libclang-rt-22-dev libeigen3-dev libboost-dev libopenblas-dev liblapacke-dev libomp-22-dev
TEST_PACKAGES += libfftw3-dev libc++-22-dev libc++abi-22-dev libgsl-dev cmake git jq libopenmpi-dev openmpi-bin
TEST_PACKAGES += libopenblas64-dev libtrilinos-kokkos-dev libsuitesparse-dev coinor-libipopt-dev meson
# Other targets and compilers.
TEST_PACKAGES += g++-aarch64-linux-gnu qemu-user wasi-libc libclang-rt-22-dev-wasm32 clang-19
TEST_PACKAGES += $(if $(shell command -v node),,nodejs)

TARGET := $(or $(CARGO_TARGET_DIR),target)
ADJOIN := $(TARGET)/release/adjoin
DIST := $(TARGET)/dist
INTO := $(TARGET)/release
PROFILE := release
LLVMS := 19

CUDA_TOOLS := $(abspath $(TARGET))/cuda-tools
SUNDIALS := $(TARGET)/tmp/sundials
PYTHON_ENV := $(abspath $(TARGET))/python-env

SLOW_TESTS := blas conformance_rust install mpi rust solvers threads
ALL_TESTS := $(basename $(notdir $(wildcard tests/*.rs llvm-passes/tests/*.rs))) $(patsubst tests/%/main.rs,%,$(wildcard tests/*/main.rs))

.PHONY: slow-test plugin matrix bench-sparse real-projects
.PHONY: wheel python-test python-bench python-env
.PHONY: demo build dist test bench bench-parallel gpu-check lint build-packages test-packages cuda-tools

# Where adjoin finds the libdevice and ptxas of `make cuda-tools`.
export PYTHONPATH := $(CUDA_TOOLS)$(if $(PYTHONPATH),:$(PYTHONPATH))

demo: build
	clang-22 $$($(ADJOIN) flags clang) -O2 examples/predator_prey.c -lm -o $(TARGET)/predator_prey
	$(TARGET)/predator_prey

build: build-packages
	cargo build --locked --release

# An LLVM that is no Debian package is named by its variable, such as LLVM_SYS_201_PREFIX.
plugin:
	@test -n '$(LLVM)' || { echo 'name a version, as in: make plugin LLVM=19' >&2; exit 2; }
	@test -n "$$LLVM_SYS_$(LLVM)1_PREFIX" || scripts/install-packages $(subst 22,$(LLVM),$(BUILD_PACKAGES))
	cargo build --locked --profile $(PROFILE) --no-default-features --features llvm$(LLVM) \
	    --target-dir $(TARGET)/llvm$(LLVM) --config profile.dev.package.adjoin-passes.opt-level=0
	install -D $(TARGET)/llvm$(LLVM)/$(PROFILE:dev=debug)/adjoin-plugin $(INTO)/adjoin-plugin-$(LLVM)

# The plugins are removed again, since `make test` expects an older clang to go through the linker.
matrix: test-packages
	for major in $(LLVMS); do $(MAKE) plugin LLVM=$$major PROFILE=dev INTO=$(TARGET)/debug || exit; done
	status=0; for toolchain in $(LLVMS:%=clang-%) $(or $(OTHERS),'' aarch64 wasm32); do \
	    ADJOIN_TOOLCHAIN=$$toolchain cargo test --locked --test conformance -- $(ONLY) || status=$$?; \
	done; rm $(LLVMS:%=$(TARGET)/debug/adjoin-plugin-%); exit $$status

dist: build
	@scripts/dist '$(ADJOIN)' '$(DIST)'

test: test-packages
	cargo test --locked --no-fail-fast --lib --example minimize $(addprefix --test ,$(filter-out $(SLOW_TESTS),$(ALL_TESTS)))
	cargo test --locked --doc

slow-test: test-packages $(SUNDIALS)/usr
	cargo test --locked --no-fail-fast $(addprefix --test ,$(SLOW_TESTS))

# The compile-time benchmark is left out when ONLY, SET or MODE picks a part.
bench: build-packages
	cargo bench --locked --bench workloads -- \
	    $(if $(PEER),--peer '$(PEER)') $(if $(SCALE),--scale '$(SCALE)') $(if $(ONLY),--only '$(ONLY)') \
	    $(if $(SET),--set '$(SET)',$(if $(FURTHER),--set further)) $(if $(MODE),--mode '$(MODE)') $(if $(ROUNDS),--rounds '$(ROUNDS)') \
	    $(if $(CHART),--chart '$(abspath $(CHART))')
	$(if $(ONLY)$(SET)$(MODE),,cargo bench --locked --bench compile_time)

bench-parallel: test-packages
	cargo bench --locked --bench parallel -- $(if $(ONLY),--only '$(ONLY)')

bench-sparse: build python-env
	$(PYTHON_ENV)/bin/pip install --quiet casadi
	$(PYTHON_ENV)/bin/python benches/sparse/beside_casadi.py $(ADJOIN)

real-projects: build
	@scripts/install-packages flang-22 libomp-22-dev git cmake autoconf automake libtool dpkg-dev python3-pip
	benches/real/run $(ADJOIN) $(TARGET)/real-projects $(ONLY)

gpu-check: build cuda-tools
	python3 -B benches/gpu/prepare.py $(ADJOIN) $(TARGET)/gpu-check $(or $(GPU),sm_80)

# Builds the wheel with the Python $(1) and Cargo's profile $(2), as the only file in the folder $(3).
build_wheel = rm -rf $(3) && \
    MATURIN_PEP517_ARGS=--profile=$(2) $(1) -m pip wheel --quiet --no-deps --wheel-dir $(3) ./bindings/python
install_wheel = $(call build_wheel,$(PYTHON_ENV)/bin/python,$(1),$(PYTHON_ENV)/wheel) && \
    $(PYTHON_ENV)/bin/pip install --quiet --no-deps --force-reinstall $(PYTHON_ENV)/wheel/*.whl

wheel: build-packages
	@python3 -m pip --version >/dev/null 2>&1 || scripts/install-packages python3-pip
	$(call build_wheel,python3,release,$(TARGET)/wheels)

python-test: test-packages python-env cuda-tools
	$(call install_wheel,dev)
	$(PYTHON_ENV)/bin/pytest --quiet --numprocesses 2 --dist loadfile bindings/python

python-bench: build-packages python-env
	$(call install_wheel,release)
	$(PYTHON_ENV)/bin/pip install --quiet diffrax==0.7.2 torchdiffeq==0.2.5
	$(PYTHON_ENV)/bin/python benches/python/solvers.py

python-env:
	scripts/python-env $(PYTHON_ENV)

lint: build-packages
	scripts/lint-python
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --no-deps
	cd bindings/rust && cargo fmt --all --check
	cd bindings/rust && cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
	cd bindings/rust && RUSTDOCFLAGS='-D warnings' cargo doc --locked --workspace --lib --all-features --no-deps
	cd examples/robertson && cargo fmt --check

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages:
	@scripts/install-packages $(TEST_PACKAGES)

# Installing this package brings PETSc and scores of others. The tests need only its headers and static libraries.
$(SUNDIALS)/usr: | test-packages
	mkdir -p $(SUNDIALS)
	(cd $(SUNDIALS) && apt-get -qq download libsundials-dev && dpkg-deb -x libsundials-dev_*.deb .) || \
	    scripts/install-packages libsundials-dev

cuda-tools: $(CUDA_TOOLS)/nvidia/cuda_cccl

$(CUDA_TOOLS)/nvidia/cuda_cccl:
	@python3 -m pip --version >/dev/null 2>&1 || scripts/install-packages python3-pip
	rm -rf $(CUDA_TOOLS)
	python3 -m pip install --quiet --target $(CUDA_TOOLS) \
	    nvidia-cuda-nvcc-cu12==12.9.86 nvidia-cuda-runtime-cu12==12.9.79 nvidia-cuda-cccl-cu12==12.9.27
