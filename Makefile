# A thin front for Meson. Every output goes under build/.
PYTHON ?= /usr/bin/python3
PYTEST = $(PYTHON) -m pytest -q -rs
# A newer compiler's warnings must not stop a user's build.
WERROR ?= false
test: export WERROR = true

.PHONY: fuzz all install uninstall deb demo test stress bench lint clean asan tsan

all: build/build.ninja
	ninja -C build

build/build.ninja:
	tools/install-packages build
	meson setup build -Db_lto=true -Dlibdir=lib -Dwerror=$(WERROR)

# Both take PREFIX, LIBDIR and DESTDIR, and build once these are set.
install: build/build.ninja
	tools/install

uninstall: build/build.ninja
	tools/install --undo

deb:
	tools/install-packages build deb
	tools/make-deb

build/asan/build.ninja:
	meson setup build/asan -Dtests=true -Doptimization=1 -Db_sanitize=address,undefined \
		-Dc_args=-fno-sanitize-recover=all

# The fences that TSan cannot follow order reads of memory that the kernel writes.
build/tsan/build.ninja:
	meson setup build/tsan -Dtests=true -Doptimization=1 -Db_sanitize=thread -Dc_args=-Wno-tsan

asan tsan: %: build/%/build.ninja
	ninja -C build/$@

demo:
	tools/install-packages build demo
	$(MAKE) all
	build/skid record -o build/demo.data -- $(PYTHON) tools/demo_workload.py
	build/skid report -i build/demo.data

test:
	tools/install-packages build test pgo
	tools/peers || echo 'The tests that compare with these peers will be skipped.'
	$(MAKE) all asan tsan
	meson test -C build/asan --print-errorlogs
	meson test -C build/tsan --print-errorlogs --suite threads
	SKID=build/skid $(PYTEST) tests/cli
	SKID=build/asan/skid $(PYTEST) tests/cli -m 'not release_only'
	SKID=build/tsan/skid $(PYTEST) tests/cli -m threads

# Load and fault cases; about half an hour, or less with STRESS_MINUTES=2.
stress:
	tools/install-packages build test
	tools/peers
	$(MAKE) all
	SKID=build/skid $(PYTEST) tests/cli/stress

bench:
	tools/install-packages build bench pgo
	$(MAKE) all
	$(PYTHON) bench/run.py $(BENCH)

# make fuzz [FUZZ=recording] [FUZZ_SECONDS=1200]. Inputs gather in build/fuzz/inputs, and findings in build/fuzz.
FUZZ ?= recording
FUZZ_SECONDS ?= 1200

build/fuzz/build.ninja:
	tools/install-packages build test
	CC=clang meson setup build/fuzz -Dtests=true -Dfuzz=true -Doptimization=1 -Dwerror=false -Db_lundef=false \
		-Db_sanitize=address,undefined -Dc_args='-fsanitize=fuzzer-no-link -fno-sanitize-recover=all'

fuzz: build/fuzz/build.ninja
	ninja -C build/fuzz tests/fuzz/fuzz_$(FUZZ)
	$(PYTHON) tests/fuzz/seeds.py build/fuzz/inputs/recording
	$(PYTHON) tests/fuzz/name_seeds.py build/fuzz/inputs
	install -D -m 644 -t build/fuzz/inputs/persist tests/fuzz/filters.conf data/persist.conf
	mkdir -p build/fuzz/inputs/$(FUZZ)
	cd build/fuzz && tests/fuzz/fuzz_$(FUZZ) -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=2048 inputs/$(FUZZ)

lint:
	tools/install-packages build test lint
	$(MAKE) asan
	tools/lint

clean:
	rm -rf build
