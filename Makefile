# The front door. Each target sets up what it needs; tools and interpreters are kept in $(CACHE).
PREFIX ?= /usr/local
CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/vmprof-next
TOOLS := $(CACHE)/tools/bin
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export PATH := $(PATH):$(TOOLS)

.PHONY: demo test test-c test-races test-python test-windows stress lint bench install build tools clean
.PHONY: test-aarch64 test-musl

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
test-races: tools
	cmake -S . -B build/races -G Ninja -DVMPROF_TESTS=ON -DVMPROF_SANITIZE=thread
	cmake --build build/races --target $(RACES)
	for test in $(RACES); do build/races/tests/$$test || exit; done

test-python: build
	$(TOOLS)/python tests/install_peers.py
	$(TOOLS)/pytest -q -rs -n $(JOBS)

# With SHORT=1, a port runs the C tests and only those of the others that are marked `core`.
test-windows: tools
	@scripts/install-packages windows
	$(if $(SHORT),VMPROF_CYCLES=50) scripts/test-windows $(CACHE) $(if $(SHORT),-m core)

test-aarch64: tools
	@scripts/install-packages aarch64
	scripts/test-aarch64 $(CACHE) $(if $(SHORT),-m core)

test-musl:
	@scripts/install-packages build musl
	scripts/test-musl $(CACHE)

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

build: tools
	scripts/install-pythons $(CACHE)/pythons > $(CACHE)/pythons.txt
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
