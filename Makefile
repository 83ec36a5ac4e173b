# The front door. Each target sets up what it needs; tools and interpreters are kept in $(CACHE).
PREFIX ?= /usr/local
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/vmprof-next
TOOLS := $(CACHE)/tools/bin
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(PATH):$(TOOLS)

.PHONY: demo test test-c test-races test-python test-windows stress lint bench install build tools clean
.PHONY: test-aarch64 test-musl test-posix test-packaging cross-compile pythons

demo:
	@scripts/install-packages build python
	@python3 -m venv build/demo
	@echo "Building and installing vmprof-next in build/demo"
	@build/demo/bin/pip install --quiet .
	build/demo/bin/python -m vmprof examples/demo.py

test: test-c test-races test-python

test-c: tools
	cmake -S . -B build/sanitized -G Ninja -DVMPROF_TESTS=ON -DVMPROF_SANITIZE=address,undefined
	cmake --build build/sanitized --target c_tests
	cd build/sanitized && ctest --output-on-failure -j $(JOBS)

RACES := test_races test_vm_jit test_vm_registry
# To ThreadSanitizer, a forked child has leaked the threads that its parent will join.
test-races: tools
	cmake -S . -B build/races -G Ninja -DVMPROF_TESTS=ON -DVMPROF_SANITIZE=thread
	cmake --build build/races --target $(RACES)
	for test in $(RACES); do TSAN_OPTIONS=report_thread_leaks=0 build/races/tests/$$test || exit; done

test-python: build
	$(TOOLS)/python scripts/cpython_layouts.py check $(CACHE)
	$(TOOLS)/python tests/install_peers.py
	$(TOOLS)/pytest -q -rs -n $(JOBS)

# With SHORT=1, a port is built with little optimisation, which is quicker, and runs the C tests and
# only those of the others that are marked `core`.
test-windows: tools
	@scripts/install-packages windows
	$(if $(SHORT),VMPROF_CYCLES=50) scripts/test-windows $(CACHE) $(if $(SHORT),-m core)

test-aarch64: tools
	@scripts/install-packages aarch64
	scripts/test-aarch64 $(CACHE) $(if $(SHORT),-m core)

test-musl:
	@scripts/install-packages build cross musl
	scripts/test-musl $(CACHE)

RECORDING := $(patsubst %,tests/test_%.py,ports exactness record undisturbed survival python_api)
test-posix: pythons
	scripts/test-posix $(CACHE) $(FIRST_PYTHON) $(if $(SHORT),-m core,$(RECORDING))

TARGETS ?= aarch64-macos.12.0 $(if $(SHORT),,x86_64-macos.12.0 x86_64-freebsd.14.0 aarch64-freebsd.14.0)
cross-compile: pythons
	@scripts/install-packages cross
	scripts/cross-compile $(CACHE) $(FIRST_PYTHON) $(TARGETS)
	$(if $(wildcard $(CACHE)/pythons/3.15),scripts/check-free-threading $(CACHE)/pythons/3.15/bin/python)

# With SHORT=1, only the checkout and the sdist's wheel are built, and without optimisation.
test-packaging: build
	$(TOOLS)/pip install --quiet -r tests/requirements-packaging.txt
	$(if $(SHORT),SKBUILD_CMAKE_BUILD_TYPE=None) $(TOOLS)/pytest -q -rs -n $(JOBS) tests/test_packaging.py \
	    $(if $(SHORT),-k "not from_an_sdist and not git_address")

# Hours of it. RUNS="soak kills" picks some.
stress: build
	@scripts/install-packages stress
	scripts/stress $(TOOLS) $(RUNS)

lint: build
	scripts/lint $(TOOLS)

bench: build
	@scripts/install-packages bench
	$(TOOLS)/python bench/all.py $(SUBJECTS)

install:
	@scripts/install-packages build
	cmake -S . -B build/install -DCMAKE_INSTALL_PREFIX="$(PREFIX)"
	cmake --build build/install -j $(JOBS)
	cmake --install build/install

FIRST_PYTHON = "$$(head -n 1 $(CACHE)/pythons.txt)"
pythons: tools
	scripts/install-pythons $(CACHE)/pythons > $(CACHE)/pythons.txt

build: pythons
	cmake -S . -B build/release -G Ninja -DVMPROF_TESTS=ON \
	    -DVMPROF_PYTHONS="$$(paste -sd';' $(CACHE)/pythons.txt)"
	cmake --build build/release

tools:
	@scripts/install-packages build python test
	@test -x $(TOOLS)/pip || python3 -m venv $(CACHE)/tools
	$(TOOLS)/pip install --quiet -r tests/requirements.txt
	cp tests/package.json $(CACHE) && npm install --silent --no-package-lock --prefix $(CACHE)

clean:
	rm -rf build
