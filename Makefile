# The Kubernetes versions that `artifacts` gathers, as a list.
KUBERNETES_VERSIONS ?= 1.34.3
# `test` and `bench` upgrade from the first of these to the second.
UPGRADE_VERSIONS := 1.33.4 1.34.3
# The newest release of each supported minor that can be had, and older ones to upgrade from.
LONG_VERSIONS := 1.33.4 1.33.13 1.34.0 1.34.3 1.35.12 1.36.8 1.37.3
# The folder of the lab that `demo` makes.
DEMO ?= .lab/demo
# The workstations that `dist` packs for.
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# What `fuzz` runs, and for how long each target.
FUZZ_PACKAGES ?= $(sort $(dir $(shell grep -rl '^func Fuzz' --include='*_test.go' internal)))
FUZZ_TIME ?= 5s
# Where `conformance` keeps its progress and leaves junit.xml.
RESULTS ?= bin/conformance

export SLIPWAY_CACHE := $(or $(SLIPWAY_CACHE),$(or $(XDG_CACHE_HOME),$(HOME)/.cache)/slipway)
# The same for every go command and for the linter, so that each package is compiled once.
export CGO_ENABLED := 0
export GOFLAGS := $(sort $(GOFLAGS) -buildvcs=false -trimpath)
# The linter's cache holds absolute paths, so checkouts cannot share one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/.lint-cache

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
LDFLAGS := -s -w -X github.com/slipway-k8s/slipway/internal/model/release.slipwayVersion=$(VERSION)
# gRPC's trace pages use text/template, for which the linker keeps every exported method. Without them the agent is a fifth smaller.
HELPER_FLAGS := -tags grpcnotrace -ldflags '$(LDFLAGS)'
LINTER := $(SLIPWAY_CACHE)/tools/golangci-lint
KUBECTL := $(SLIPWAY_CACHE)/binaries/v$(patsubst v%,%,$(lastword $(KUBERNETES_VERSIONS)))/kubectl
# The linter has vetted all code, so the tests do not.
GO_TEST := go test -vet=off
# Packages that start goroutines, or guard data against them, are tested with the race detector.
CONCURRENT = $(call packages,grep -lE '^\s+go [a-z]|\.Go\b|"sync(/atomic)?"' --exclude='*_test.go' $(addsuffix /*.go,$(TESTED)))
# These have tests on a fake clock.
BUBBLED = $(call packages,grep -l '"testing/synctest"' $(addsuffix /*_test.go,$(CONCURRENT)))
SEQUENTIAL = $(filter-out $(CONCURRENT),$(TESTED))
TESTED = $(call packages,find cmd hack internal test -name '*_test.go' -not -path 'hack/tools/*' -not -path 'test/e2e/*')
# $(call packages,COMMAND) gives the packages of the files that a command lists.
packages = $(sort $(patsubst %/,./%,$(patsubst ./%,%,$(dir $(shell $1)))))

.PHONY: build helpers dist generate fuzz lint check root setup artifacts demo test test-artifacts test-unit test-race test-e2e
.PHONY: test-long long-artifacts conformance bench
.NOTPARALLEL:

# The helpers run on the hosts, whatever this machine is.
build:
	go build -ldflags '$(LDFLAGS)' -o bin/slipway ./cmd/slipway
	GOOS=linux go build $(HELPER_FLAGS) -o bin/ ./cmd/slipway-node ./cmd/slipway-upkeep

# The helpers that slipway picks from, by each host's architecture.
helpers:
	for arch in amd64 arm64; do for name in slipway-node slipway-upkeep; do \
		GOOS=linux GOARCH=$$arch go build $(HELPER_FLAGS) -o bin/$$name-linux-$$arch ./cmd/$$name || exit; \
	done; done

dist: helpers
	@stray=$$(git ls-files --others docs schema examples deploy 2>/dev/null); [ -z "$$stray" ] || { \
		echo "These files are not in git, and would be packed. Move them away:" $$stray >&2; exit 1; }
	for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/}; \
		GOOS=$$os GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o bin/slipway-$$os-$$arch ./cmd/slipway || exit; \
	done
	rm -rf dist
	go run ./hack/dist -version '$(VERSION)' -time $$(git log -1 --format=%ct 2>/dev/null || date +%s) -to dist $(PLATFORMS)

# The schema and docs/reference, which `check` wants current.
generate:
	go test ./internal/cli ./internal/model/clusterfile -run IsCurrent -update

# Only the package and those below it are instrumented: go test -fuzz would compile all of Kubernetes' libraries again.
fuzz:
	for package in $(FUZZ_PACKAGES); do \
		go test -c -vet=off -gcflags="./$${package%/}/...=-d=libfuzzer" -o bin/fuzz.test ./$$package || exit; \
		for target in $$(cd $$package && "$(CURDIR)/bin/fuzz.test" -test.list '^Fuzz'); do \
			echo "$$package $$target"; \
			(cd $$package && "$(CURDIR)/bin/fuzz.test" -test.run '^$$' -test.fuzz "^$$target\$$" -test.fuzztime $(FUZZ_TIME) \
				-test.fuzzminimizetime 100x -test.fuzzcachedir "$(CURDIR)/bin/.fuzz-cache/$$package") || exit; \
		done; \
	done

# hack/tools holds modules of their own, which ./... does not reach.
lint: every-long-test-has-a-suite
	go run ./hack/artifacts linter
	"$(LINTER)" run ./...
	"$(LINTER)" fmt --diff hack/tools

check: lint
	$(GO_TEST) ./...

root:
	@[ "$$(id -u)" = 0 ] || { \
		echo 'make $(MAKECMDGOALS) needs root, for packages and the lab. Run: sudo env "PATH=$$PATH" make $(MAKECMDGOALS)' >&2; \
		exit 1; }

setup: root
	hack/setup.sh $(MORE_PACKAGES)

artifacts: root build
	go run ./hack/artifacts gather $(KUBERNETES_VERSIONS)
	bin/slipway lab prepare

# A lab that is running already is used as it is.
demo: setup artifacts
	bin/slipway lab exec --dir "$(DEMO)" cp1 -- true </dev/null 2>/dev/null || \
		bin/slipway lab up --dir "$(DEMO)" --control-planes 3 --workers 2 --kubernetes $(lastword $(KUBERNETES_VERSIONS))
	bin/slipway apply -f "$(DEMO)/cluster.yaml" --yes
	rm -f "$(DEMO)/kubeconfig"
	umask 077 && bin/slipway kubeconfig -f "$(DEMO)/cluster.yaml" >"$(DEMO)/kubeconfig"
	"$(KUBECTL)" --kubeconfig "$(DEMO)/kubeconfig" get nodes
	@echo
	bin/slipway status -f "$(DEMO)/cluster.yaml"
	@echo
	@echo 'The cluster is running. As root, use it with:'
	@echo '  $(KUBECTL) --kubeconfig $(DEMO)/kubeconfig get pods -A'
	@echo '  bin/slipway status -f $(DEMO)/cluster.yaml'
	@echo 'Remove it with:'
	@echo '  rm $(DEMO)/kubeconfig && bin/slipway lab down --dir $(DEMO)'

test: root
	@hack/stages.sh setup lint test-artifacts test-unit test-race test-e2e

test-artifacts:
	$(MAKE) artifacts KUBERNETES_VERSIONS='$(UPGRADE_VERSIONS)'
	go run ./hack/artifacts vault
	go run ./hack/artifacts s3
	go run ./hack/artifacts tofu

# With the tag e2e, a package's tests also use real programs and the kernel's network.
test-unit:
	$(GO_TEST) -tags e2e,bench -count=1 $(SEQUENTIAL)

# The detector needs cgo. All is compiled again for it, and sooner without debug information.
RACE_TEST := CGO_ENABLED=1 $(GO_TEST) -race -gcflags=all=-dwarf=false -tags e2e,bench -count=1 -timeout 20m
# In Go 1.26 all timers of a synctest bubble share one context of the detector, which crashes when two threads run
# timers at once (timer.maybeRunChan). Those packages get one thread. Races are found by their order, and so still show.
test-race:
	$(RACE_TEST) $(filter-out $(BUBBLED),$(CONCURRENT))
	$(RACE_TEST) -cpu 1 $(BUBBLED)

# RUN chooses tests, or one case as in RUN=TestHA/status.
test-e2e: root build
	$(GO_TEST) -tags e2e -count=1 -timeout 2h -v -run '$(RUN)' ./test/e2e

test-long: root
	@hack/stages.sh long-artifacts $(addprefix suite-,$(SUITES))

# A virtual machine gives the tests a kernel of their own.
long-artifacts: MORE_PACKAGES := chromium e2fsprogs ipset kmod qemu-system-x86
long-artifacts: setup
	$(MAKE) artifacts KUBERNETES_VERSIONS='$(LONG_VERSIONS)'
	for name in vault s3 helm upstream-tests addons released; do go run ./hack/artifacts $$name || exit; done

conformance: setup
	$(MAKE) artifacts KUBERNETES_VERSIONS='$(UPGRADE_VERSIONS)'
	go run ./hack/artifacts upstream-tests
	$(GO_TEST) -tags e2e,long -count=1 -timeout 5h -v -run '^TestConformance$$' ./test/e2e -results "$(abspath $(RESULTS))"

bench: MORE_PACKAGES := zstd
bench: setup
	$(MAKE) artifacts KUBERNETES_VERSIONS='$(UPGRADE_VERSIONS)'
	go run -tags bench ./test/bench

include hack/suites.mk
