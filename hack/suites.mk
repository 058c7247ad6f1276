# The suites of `make test-long`. Each names its tests without their prefix TestLong, and has an hour.
suite.addons := Addons PublishedAddons ExternalCloud Drains
suite.arm64 := ARM64
suite.artifacts := Install Official AirGap MirrorPaths Sharing
suite.changes := DailyAccess WalkThrough LiveCluster Membership Batches SingleNode
suite.disasters := Advice Disasters DamagedRecords ReplacedControlPlanes Snapshot SupportBundle RealEtcd37
suite.hosts := Hosts Runtimes FlagFiles Overrides BootWithoutQuorum BootWithReplacedManifest
suite.keys := Rotations Expiry ExpiredCAs Vault
suite.kubeadm := Adopt HandBack OtherKubeadmSetups
suite.machines := CgroupV2 RealMachine WithoutPodNetwork
suite.mistakes := Mistakes Unnoticed FailingSteps FailingJoin Guards
suite.netpol := UpstreamNetpol
suite.networks := DataPath Firewalls FirewalldOwningItsTable Networks IPv6 OwnNetwork DNSCache
suite.other-hosts := Debian13 SELinux DockerHost
suite.released := ReleasedTakeover ReleasedKilled
suite.serve := Pools Reboot Serve ServeUnit OneView PageInChromium OverviewInChromium PageStates
suite.simulation := Stories
suite.slow := SlowMachine
suite.soak := Soak
suite.upgrades := WayBack Overlaps OneHostUpgrade InPlace OldParts Newest
suite.upkeep := LeftAlone Alerts
suite.walk := Walk

NAMED_SUITES := $(patsubst suite.%,%,$(sort $(filter suite.%,$(.VARIABLES))))
# What `make test-long` runs.
SUITES ?= builds $(NAMED_SUITES)

LONG_TESTS = $(shell grep -rhoP '^func TestLong\K\w+' --include='*_test.go' internal test)
LONG_PACKAGES = $(call packages,grep -rl '^func TestLong' --include='*_test.go' internal test)
IN_SUITES := $(foreach name,$(NAMED_SUITES),$(suite.$(name)))
MISMATCHED = $(strip $(filter-out $(IN_SUITES),$(LONG_TESTS)) $(filter-out $(LONG_TESTS),$(IN_SUITES)))

.PHONY: arm64-artifacts every-long-test-has-a-suite suite-builds $(addprefix suite-,$(NAMED_SUITES))

every-long-test-has-a-suite:
	$(if $(MISMATCHED),$(error hack/suites.mk and the long tests differ in: $(MISMATCHED)))

# The other platforms' programs, and the fuzz targets.
suite-builds:
	GOOS=darwin GOARCH=arm64 go build ./cmd/slipway/... ./internal/cli
	GOOS=linux GOARCH=arm64 go build ./cmd/...
	$(MAKE) fuzz

# Only this suite needs the emulators, and a second build of everything.
suite-arm64: arm64-artifacts
arm64-artifacts: root
	hack/setup.sh arch-test binfmt-support qemu-system-arm qemu-user-static
	@echo 'The kernel runs other architectures through QEMU, until you remove binfmt-support and qemu-user-static'
	update-binfmts --enable qemu-aarch64
	go run ./hack/artifacts arm64
	GOARCH=arm64 go build $(HELPER_FLAGS) -o bin/arm64/ ./cmd/...

$(addprefix suite-,$(NAMED_SUITES)): suite-%: root build
	$(GO_TEST) -tags e2e,long -count=1 -p 1 -timeout 1h -v -run "^TestLong($$(echo $(suite.$*) | tr ' ' '|'))$$" $(LONG_PACKAGES)
