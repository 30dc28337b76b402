# The everyday commands. Each installs the packages that it needs, and CMake does the building.
# docs/development.md describes the targets and these variables.
SANITIZE =
BUILD = build$(if $(SANITIZE),/$(SANITIZE))
CMAKE_ARGS =
ARGS =
SUITES =
FUZZ_SECONDS = 60
SOAK_SECONDS = 1200
SETUP = yes
PREFIX = /usr/local
JOBS = $(shell nproc)

# Debian keeps nginx and ldconfig where only root's PATH looks.
export PATH := $(PATH):/usr/sbin:/sbin

setup = $(if $(filter no,$(SETUP)),:,scripts/setup.sh)
# A driver whose package is unavailable is left out, and the rest is built.
setup_drivers = $(setup) drivers || echo "Continuing without the drivers that need them." >&2
configure = cmake -S . -B $(BUILD) -DOW_SANITIZE=$(SANITIZE) $(CMAKE_ARGS) >/dev/null
compile = MAKEFLAGS=--no-print-directory cmake --build $(BUILD) --parallel $(JOBS) --target

.PHONY: all run install package test test-full conformance fuzz soak lint format bench experiment clean
.NOTPARALLEL:
.SILENT:

all:
	$(setup) build
	$(setup_drivers)
	$(configure)
	$(compile) programs

run:
	$(setup) build
	$(setup_drivers)
	$(configure)
	$(compile) demo_programs
	BUILD_DIR="$(abspath $(BUILD))" examples/demo/run.sh $(ARGS)

.PHONY: libraries
libraries:
	$(setup) build
	$(setup_drivers)
	$(configure)
	$(compile) libraries

# The loader finds what is in /usr/local/lib only through its cache.
install: libraries
	DESTDIR="$(DESTDIR)" cmake --install $(BUILD) --prefix "$(PREFIX)"
	if [ "$(DESTDIR)$(PREFIX)" = /usr/local ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

package: libraries
	$(setup) package
	cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

# Tests mostly wait, so two share each core.
test:
	$(setup) build drivers test
	$(if $(filter no,$(SETUP)),:,scripts/setup-npm.sh)
	$(configure)
	$(compile) tests
	ctest --test-dir $(BUILD) --parallel $$(($(JOBS) * 2)) --output-on-failure --no-tests=error $(ARGS)

test-full: test
	$(setup) cross package adopt
	$(if $(SANITIZE),:,ctest --test-dir $(BUILD) -C full -L '^full$$' --output-on-failure --no-tests=error)
	scripts/test-aarch64.sh $(BUILD)

mustache_modules = comments delimiters interpolation inverted partials sections inheritance

conformance:
	$(if $(SUITES),,$(error Set SUITES to the directory that contains mustache/; see docs/development.md))
	$(setup) build
	$(configure)
	$(compile) conformance_mustache
	$(BUILD)/tests/conformance_mustache $(mustache_modules:%="$(SUITES)/mustache/%.json")

fuzz: BUILD = build/fuzz
fuzz:
	$(setup) build fuzz
	CC=clang-22 CXX=clang++-22 cmake -S . -B $(BUILD) -DOW_SANITIZE=address -DOW_FUZZ=ON $(CMAKE_ARGS) >/dev/null
	$(compile) fuzzers
	scripts/fuzz.sh $(BUILD) $(FUZZ_SECONDS) $(ARGS)

soak:
	$(setup) build drivers test
	$(configure)
	$(compile) app_soak
	BUILD_DIR="$(abspath $(BUILD))" SANITIZE=$(SANITIZE) \
		python3 -B tests/blackbox/soak.py $(SOAK_SECONDS) $(ARGS)

lint:
	$(setup) build drivers format lint
	CC=clang-22 CXX=clang++-22 cmake -S . -B $(BUILD)/lint -DCMAKE_BUILD_TYPE=Debug >/dev/null
	scripts/lint.sh $(BUILD)/lint

format:
	$(setup) format
	scripts/format.sh -i

bench:
	$(setup) build drivers bench $$(command -v cargo >/dev/null || echo cargo)
	$(configure)
	$(compile) programs >&2
	python3 -B bench/run.py --build-dir $(BUILD) $(ARGS)

experiment:
	$(setup) build experiment
	$(configure)
	$(compile) probe >&2
	python3 -B bench/experiment.py --build-dir $(BUILD) $(ARGS)

clean:
	rm -rf $(BUILD)
