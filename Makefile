.DEFAULT_GOAL := help
.PHONY: help run run-claims test test-node lint fmt generate binary image k8s-bin bench bench-fuse bench-gang soak fuzz

# Tests that replay other projects' files are marked as ignored, and run only when those files are there.
SHARED := $(or $(PODSMITH_SHARED),../shared)
# So are the tests that run beside other projects' programs, until a variable gives the program's path.
NO_PEER := $(if $(PODSMITH_COSCHEDULER),,beside_coscheduling) $(if $(PODSMITH_KUEUE),,beside_kueue)
# A few tests need an API that an older Kubernetes lacks.
TOO_NEW := $(if $(filter 1.31% 1.32% 1.33%,$(K8S_VERSION)),--skip since_1_34)
# Nothing is linked, so libFuzzer's C++ need not be built.
CLIPPY := CUSTOM_LIBFUZZER_PATH=unused/libfuzzer.a cargo clippy --workspace --all-features

REGISTRY ?= localhost
TARGET := $(or $(CARGO_TARGET_DIR),target)
# What the image holds, and what `bench` and `soak` measure.
BINARY := $(abspath $(TARGET))/bin/podsmith
VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: ## Try podsmith on a throwaway control plane until Ctrl-C; ONCE=1 exits after showing the result
	@scripts/k8s-bin >/dev/null
	cargo build --workspace --bin podsmith --example demo
	@cargo run --quiet --example demo -- $(if $(filter-out 0,$(ONCE)),--once)

run-claims: ## The same for service claims, with a small broker; needs Python
	@scripts/k8s-bin >/dev/null
	cargo build --workspace --bin podsmith --example demo
	@cargo run --quiet --example demo -- --claims $(if $(filter-out 0,$(ONCE)),--once)

test: lint ## Lint, then run every test, end-to-end ones included
	@scripts/k8s-bin >/dev/null
	@scripts/k8s-bin --node >/dev/null
	cargo test --workspace --no-fail-fast -- $(TOO_NEW) \
	  $(if $(wildcard $(SHARED)/.),--include-ignored $(addprefix --skip ,$(NO_PEER)))
	@$(foreach tests,$(NO_PEER),echo 'skipped: the tests in $(tests), whose program is not set; see docs/pod-groups.md';)

test-node: ## Run the tests that need a real kubelet, in a virtual machine; needs root, Debian and QEMU
	tests/node/run

lint: ## Run rustfmt's check, shellcheck, ruff, mypy, the check for module cycles, and clippy
	cargo fmt --all --check
	scripts/lint-shell
	scripts/lint-python
	python3 scripts/lint_modules.py
	$(CLIPPY) --all-targets -- -D warnings
	@# --all-targets leaves out the programs that `cargo test` does not run.
	$(CLIPPY) --test 'node_*' --bench fuse -- -D warnings

fmt: ## Format the Rust code
	cargo fmt --all

generate: ## Write the files that follow from the code and the chart
	PODSMITH_GENERATE=1 cargo test --workspace --test install --test standalone generated

binary: ## Build target/bin/podsmith with profile-guided optimisation; PGO=0 builds it in a third of the time, without
ifeq ($(PGO),0)
	cargo build --release --locked --bin podsmith
	install -D '$(TARGET)/release/podsmith' '$(BINARY)'
else
	built=$$(scripts/build-pgo) && install -D "$$built" '$(BINARY)'
endif

image: binary ## Build target/podsmith-image.tar, with no Docker engine; REGISTRY=... names it for that registry
	scripts/build-fuse --locked
	scripts/image '$(BINARY)' '$(TARGET)/fuse/podsmith-fuse' \
	  '$(REGISTRY)/podsmith/podsmith:$(VERSION)' '$(TARGET)/podsmith-image.tar'

bench: binary ## Measure CPU, latency and memory; PARTS=cpu picks some; docs/performance.md says how to add a peer
	@scripts/k8s-bin >/dev/null
	PODSMITH_BINARY='$(BINARY)' cargo bench --workspace --bench webhook -- $(PARTS)

soak: binary ## Ten minutes of load through reloads, CA rotations and an API server restart
	@scripts/k8s-bin >/dev/null
	PODSMITH_BINARY='$(BINARY)' cargo bench --workspace --bench soak

fuzz: ## Fuzz each parser for ten minutes; needs a C++ compiler
	scripts/fuzz 600

bench-fuse: ## Time a pod's start, recovery and deletion with a FUSE volume; needs what test-node needs
	tests/node/run --bench

bench-gang: ## Admit 1,000-pod gangs on a throwaway control plane, and count podsmith's API requests
	@scripts/k8s-bin >/dev/null
	cargo bench --workspace --bench gang

k8s-bin: ## Print the folder with Kubernetes' programs, installing them if need be
	@scripts/k8s-bin --node
