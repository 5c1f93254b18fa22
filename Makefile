# A front for CMakePresets.json. Each goal first installs the system packages that it lacks.
#
#   make                 build/surd and the libraries
#   make install         into PREFIX, below DESTDIR if that is set; `make uninstall` undoes it. These
#                        two install no system package, and build what can be built
#   make wheel           the Python package's sdist and wheel, in build/dist
#   make test            all the tests; TESTS=property runs those whose names match
#   make coverage        the share of the lines that the tests run; it fails below 90%
#   make demo            trains a classifier of handwritten digits
#   make fashion         trains on Fashion-MNIST; MODEL=cnn takes the place of mlp
#   make gpt             trains a GPT on the manual, or on TEXT=FILE, and prints what it writes
#   make finetune        fine-tunes a ResNet-18 from Hugging Face on Fashion-MNIST
#   make bench           times surd beside PyTorch and JAX, into build/bench. BENCH holds arguments,
#                        as in BENCH='bench/sweep_loops.toml --only odd'. BENCH_PYTHON names a Python
#                        that has the peers; without it they are installed under build/
#   make bench-publish   the same, and then puts the tables and the chart in the manual
#   make bench-fit       only races surd fit against SciPy
#   make bench-python    only races the Python package against JAX
#   make parity-check    PyTorch's losses in tests/parity against the benchmark's PyTorch; WRITE=1
#                        records them again
#   make exports-check   small models from PyTorch's exporters: outputs, gradients and tuned files
#   make pretrained-check  the same for models from Hugging Face. For these two and for finetune,
#                        EXPORT_PYTHON names a Python that has tests/tuning/requirements.txt
#   make api-check       the headers and the libraries' ABI against their records in tests/compatibility
#   make api-record      adds what is new in C, the language, the command and Python to those records
#   make install-check   installs and uninstalls, and builds the core inside another project
#   make wheel-check     installs the Python package from a wheel, an sdist and git, and runs each
#   make ulp-exhaustive  measures the unary float32 functions on every input
#   make jit-encodings   the JIT's AVX2 and AVX-512 code, read back by Capstone 5 from PyPI
#   make avx512-check    some tests on an emulated processor that has AVX-512; it takes minutes
#   make onednn3-check   the tests of oneDNN, with version 3 from PyPI in place of the system's
#   make safetensors-check  files to and from Python's safetensors, from PyPI
#   make tensorflow-check   frozen graphs against real TensorFlow, from PyPI. TENSORFLOW_PYTHON
#                        names a Python that has it and pytest
#   make onnx-check      ONNX's own node tests, from PyPI, through the command
#   make fuzz            each parser under libFuzzer for ten minutes. FUZZ holds arguments, as in
#                        FUZZ='onnx text --seconds 60'
#   make cuda-emulator   stand-ins for CUDA's libraries, in build/cuda-emulator
#   make cuda-compile    the CUDA tests, and then their kernels through the real NVRTC and ptxas
#   make gpu-check       tests and timings on a GPU; it installs nothing. PYTHON must have PyTorch
#   make gpu-rehearsal   the same through the emulator, at tiny sizes
#   make lint, make format, make clean
#
# OPTIONS goes to CMake, as in `make OPTIONS=-DSURD_WERROR=ON`.

JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
TESTS ?= .
PREFIX ?= /usr/local
REQUIRE := tools/require.sh
LINT := build/lint-venv
ONEDNN := build/onednn3
SAFETENSORS := build/safetensors-venv
TENSORFLOW := build/tensorflow-venv
ONNX := build/onnx-venv
WHEEL := build/wheel-venv
PEERS := build/bench-venv
EXPORTERS := build/export-venv
CAPSTONE := build/capstone/packages/capstone/lib/libcapstone.so
MAKEFLAGS += --no-print-directory

# Expanded by the shell, after any installation.
python = "$$($(REQUIRE) --python)"
clang_format = "$$(command -v clang-format-14 || command -v clang-format)"
bench_python = $(or $(BENCH_PYTHON),$(PEERS)/bin/python) -B
export_python = $(or $(EXPORT_PYTHON),$(EXPORTERS)/bin/python) -B
exporters = $(if $(EXPORT_PYTHON),,$(EXPORTERS)/installed)
sources = $$(find $(wildcard include src cli python examples bench tests) -name '*.[ch]')

.PHONY: all test demo ulp-exhaustive avx512-check onednn3-check lint format clean configure-tests
.PHONY: jit-encodings bench bench-publish cuda-emulator cuda-compile gpu-check gpu-rehearsal
.PHONY: tensorflow-check safetensors-check bench-fit bench-python onnx-check
.PHONY: fuzz fashion gpt parity-check
.PHONY: coverage finetune exports-check pretrained-check
.PHONY: api-check api-record
.PHONY: install uninstall install-check wheel wheel-check
.NOTPARALLEL:

all:
	@$(REQUIRE) core io
	cmake --preset default $(OPTIONS)
	cmake --build build -j $(JOBS)

install uninstall:
	@DESTDIR='$(DESTDIR)' tools/install.sh $@ build '$(PREFIX)' $(JOBS) $(OPTIONS)

api-check: configure-tests
	@$(REQUIRE) api
	cmake --build build -j $(JOBS) --target surd surd_io
	tools/check_api.sh build
	$(python) -B -m pytest -q -p no:cacheprovider tests/compatibility/abi_rules.py
	$(python) -B tests/compatibility/abi.py build

api-record: configure-tests
	@$(REQUIRE) api
	cmake --build build -j $(JOBS) --target surd surd_io surd_command surd_python_package
	$(python) -B tests/compatibility/abi.py build --record
	PYTHONPATH=build/python SURD_COMMAND=build/surd $(python) -B tests/compatibility/surface.py

install-check: configure-tests
	$(python) -B -m pytest -q -p no:cacheprovider tests/install/from_source.py

wheel: $(WHEEL)/installed
	@$(REQUIRE) core io wheel
	$(WHEEL)/bin/python -m build --outdir build/dist $(addprefix --config-setting=cmake.args=,$(OPTIONS))

wheel-check: $(WHEEL)/installed
	@$(REQUIRE) core io wheel wheel-check
	$(WHEEL)/bin/python -B -m pytest -q -p no:cacheprovider tests/wheel/installations.py

demo:
	@$(REQUIRE) core
	cmake --preset core $(OPTIONS)
	cmake --build build -j $(JOBS) --target digits
	@build/digits

fashion: all
	@$(REQUIRE) fashion
	@build/fashion $(or $(MODEL),mlp)

gpt: all
	$(if $(TEXT),,@cat docs/*.md >build/manual.txt)
	@build/gpt '$(or $(TEXT),build/manual.txt)'

build/resnet18.onnx: examples/finetune/export.py | $(exporters)
	$(export_python) $< $@

finetune: all build/resnet18.onnx
	@$(REQUIRE) fashion
	@build/finetune build/resnet18.onnx

exports-check pretrained-check: all $(exporters)
	$(export_python) -m pytest -q -p no:cacheprovider tests/tuning/against_pytorch.py \
	    -k $(if $(filter exports-check,$@),small,pretrained)

bench: $(if $(BENCH_PYTHON),,$(PEERS)/installed)
	@$(REQUIRE) core bench onednn mpi
	$(MAKE) all
	$(bench_python) bench/cpu_race.py $(BENCH)
	$(if $(BENCH),,$(bench_python) bench/fit_race.py)
	$(if $(BENCH),,$(MAKE) bench-python)

bench-python: $(if $(BENCH_PYTHON),,$(PEERS)/installed)
	@$(REQUIRE) core io bench
	cmake --preset default -DSURD_PYTHON=ON $(OPTIONS) \
	    -DPython3_EXECUTABLE="$$($(bench_python) -c 'import sys; print(sys.executable)')"
	cmake --build build -j $(JOBS) --target surd_python_package
	$(bench_python) bench/python_race.py $(BENCH)

bench-fit: all $(if $(BENCH_PYTHON),,$(PEERS)/installed)
	$(bench_python) bench/fit_race.py $(BENCH)

bench-publish: bench
	$(bench_python) bench/report.py build/bench/results.json docs/performance.md
	$(bench_python) bench/report.py --python build/bench/python.json docs/performance.md

parity-check: $(if $(BENCH_PYTHON),,$(PEERS)/installed)
	$(bench_python) tests/parity/record.py $(if $(WRITE),--write)

configure-tests:
	@$(REQUIRE) core io test onednn mpi
	cmake --preset test -DPython3_EXECUTABLE=$(python) $(OPTIONS)

test: configure-tests
	cmake --build build -j $(JOBS)
	ctest --preset test -j $(JOBS) -R '$(TESTS)'

coverage: $(ONNX)/installed
	@$(REQUIRE) core io test onednn mpi coverage
	cmake --preset coverage -DPython3_EXECUTABLE=$(python) $(OPTIONS)
	cmake --build build/coverage -j $(JOBS)
	rm -rf build/coverage/counts
	ctest --preset coverage -j $(JOBS)
	SURD_COMMAND="'$$PWD/build/coverage/surd'" \
	    $(ONNX)/bin/python -B -m pytest -q -p no:cacheprovider tests/import/node_tests.py
	$(python) -B tools/check_coverage.py build/coverage

ulp-exhaustive: configure-tests
	cmake --build build -j $(JOBS) --target ulp-exhaustive

$(CAPSTONE).5: tests/jit/requirements.txt
	@$(REQUIRE) venv
	python3 -m venv --clear build/capstone
	build/capstone/bin/pip install --quiet --disable-pip-version-check --no-deps \
	    --target build/capstone/packages -r $<
	cp $(CAPSTONE) $@

jit-encodings: $(CAPSTONE).5
	$(MAKE) configure-tests
	cmake --build build -j $(JOBS) --target test_jit_encoding
	build/tests/jit/test_jit_encoding --all

# The emulator runs some 30 million instructions a second, so it gets few and small cases.
avx512-check: export SURD_ISA = avx512
avx512-check: export SURD_TEST_QUICK = 1
avx512-check: configure-tests
	cmake --build build -j $(JOBS) --target test_vector.avx512 test_property_values test_jit_agreement
	tools/with_avx512.sh build/tests/accuracy/test_vector.avx512
	tools/with_avx512.sh build/tests/jit/test_jit_agreement
	SURD_TEST_FILTER=small_programs tools/with_avx512.sh build/tests/property/test_property_values

onednn3-check: $(ONEDNN)/installed
	CPATH="$$PWD/$(ONEDNN)/include" SURD_ONEDNN_LIBRARY="$$PWD/$(ONEDNN)/lib/libdnnl.so.3" \
	    $(MAKE) test TESTS=^onednn

safetensors-check: configure-tests $(SAFETENSORS)/installed
	cmake --build build -j $(JOBS) --target surd_command
	$(SAFETENSORS)/bin/python -B -m pytest -q -p no:cacheprovider tests/cli/safetensors_package.py

tensorflow-check: configure-tests $(if $(TENSORFLOW_PYTHON),,$(TENSORFLOW)/installed)
	cmake --build build -j $(JOBS) --target surd_command run_graph
	$(or $(TENSORFLOW_PYTHON),$(TENSORFLOW)/bin/python) -B -m pytest -q -p no:cacheprovider \
	    tests/tensorflow/against_tensorflow.py

onnx-check: configure-tests $(ONNX)/installed
	cmake --build build -j $(JOBS) --target surd_command
	$(ONNX)/bin/python -B -m pytest -q -p no:cacheprovider tests/import/node_tests.py

# That Python has NumPy, and ONNX's own tests to add to the seeds.
fuzz: $(ONNX)/installed
	@$(REQUIRE) core io test sanitize
	cmake --preset asan -DPython3_EXECUTABLE=$(python) $(OPTIONS)
	cmake --build build/asan -j $(JOBS) --target fuzzers
	$(ONNX)/bin/python -B tests/fuzz/run.py build/asan/tests/fuzz $(FUZZ)

cuda-emulator: configure-tests
	cmake --build build -j $(JOBS) --target cuda-emulator surd_command

# The tests leave their sources in build/cuda-sources. CI has just run them, and sets KEPT.
cuda-compile: cuda-emulator
ifndef KEPT
	rm -f build/cuda-sources/*.cu
	$(MAKE) test TESTS=^cuda_
endif
	toolkit=$$(tools/cuda_toolkit.sh build/cuda-toolkit) && \
	    $(python) -B tests/cuda/toolkit/check.py --jobs $(JOBS) "$$toolkit" build

gpu-check:
	@$(or $(PYTHON),python3) -B tests/cuda/gpu_check.py

# PyTorch loads the real NVRTC and cuBLAS, which surd would then find by their names.
gpu-rehearsal: cuda-emulator
	@LD_LIBRARY_PATH="$$PWD/build/cuda-emulator" SURD_CUDA_PATH="$$PWD/build/cuda-emulator" \
	    $(or $(PYTHON),python3) -B tests/cuda/gpu_check.py --rehearse

$(LINT)/installed: tools/lint-requirements.txt
$(ONEDNN)/installed: tests/onednn/requirements.txt
$(PEERS)/installed: bench/requirements.txt
$(EXPORTERS)/installed: tests/tuning/requirements.txt
$(SAFETENSORS)/installed: tests/io/requirements.txt
$(TENSORFLOW)/installed: tests/tensorflow/requirements.txt
$(ONNX)/installed: tests/import/requirements.txt
$(WHEEL)/installed: tests/wheel/requirements.txt
$(TENSORFLOW)/installed $(ONNX)/installed $(EXPORTERS)/installed $(WHEEL)/installed \
$(LINT)/installed $(ONEDNN)/installed $(PEERS)/installed $(SAFETENSORS)/installed:
	@$(REQUIRE) venv
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check -r $^
	@touch $@

lint: configure-tests $(LINT)/installed
	@$(REQUIRE) format tidy
	$(clang_format) --dry-run --Werror $(sources)
	$(LINT)/bin/ruff format --check
	$(LINT)/bin/ruff check --quiet
	$(LINT)/bin/mypy
	$(LINT)/bin/python tools/check_includes.py
	$(LINT)/bin/python tools/tidy.py --jobs $(JOBS) build $(wildcard build/arm64)

format: $(LINT)/installed
	@$(REQUIRE) format
	$(clang_format) -i $(sources)
	$(LINT)/bin/ruff check --quiet --select I --fix
	$(LINT)/bin/ruff format --quiet

clean:
	rm -rf build
