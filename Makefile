CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION  := v2.16.0

TOOLS          := $(CURDIR)/.tools/bin
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
GOLANGCI_LINT  := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)
FETCH          := go run ./test/fleet/assets/fetch
# .ci/install unpacks Prometheus into .tools/debian.
PROMTOOL       := PATH="$$PATH:.tools/debian/usr/bin" promtool

VERSION   := $(shell awk '$$1 == "appVersion:" {print $$2}' charts/bespoke-agent/Chart.yaml)
PACKAGES  ?= ./...
FAULTS    := 500
SEED      := 1
CASES     := .
IMAGE     := localhost/bespoke:$(VERSION)
ARCH      := $(shell go env GOARCH)
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
# With TRIMPATH= a release build reuses what the other targets compiled, and names this machine's folders.
TRIMPATH  := -trimpath

# Releases are static. Building everything so lets all targets share one build cache.
export CGO_ENABLED ?= 0
# --version prints the commit, which GOFLAGS may otherwise keep out.
STAMP   := $(if $(shell git rev-parse --verify --quiet HEAD 2>/dev/null),-buildvcs=true)
RELEASE := CGO_ENABLED=0 go build $(STAMP) $(TRIMPATH) -ldflags='-s -w'

# Suites spend much of their time waiting, so PROCS run at once. Ginkgo spreads the longest over as many processes, each with its own clusters.
LONG_SUITES := $(addprefix %/test/,agent hub)
PROCS       := 4
TIMEOUT     := 30m
SELECTED     = $(shell go list $(PACKAGES))

.PHONY: help build charts image dist test test-alerts test-e2e test-race soak bench demo fleet lint generate tools clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build every command into bin/
	go build $(STAMP) -o bin/ ./cmd/...

charts: ## Copy OCM's CRDs from its API module into the charts
	go mod download open-cluster-management.io/api
	rm -rf charts/*/ocm && mkdir charts/bespoke-agent/ocm charts/bespoke-hub/ocm
	cd "$$(go list -m -f '{{.Dir}}' open-cluster-management.io/api)" && \
	install -m 644 LICENSE work/v1/*_appliedmanifestworks.crd.yaml "$(CURDIR)/charts/bespoke-agent/ocm" && \
	install -m 644 LICENSE work/v1/*_manifestworks.crd.yaml work/v1alpha1/*.crd.yaml cluster/v1/*.crd.yaml \
		cluster/v1beta1/*.crd.yaml cluster/v1beta2/*.crd.yaml "$(CURDIR)/charts/bespoke-hub/ocm"

image: ## Build the image as an archive in dist/, without Docker; IMAGE and ARCH choose its name and architecture
	mkdir -p dist
	GOOS=linux GOARCH=$(ARCH) $(RELEASE) -o .tools/image/ ./cmd/agent ./cmd/bespoke-helm ./cmd/hub
	go run ./internal/release/mkimage -name '$(IMAGE)' -arch $(ARCH) -binaries .tools/image -output dist/bespoke-image-$(ARCH).tar

dist: charts ## Pack every command and the docs for each of PLATFORMS, and the charts, into dist/ with checksums
	mkdir -p dist && rm -rf .tools/dist dist/*.tar.gz dist/*.tgz
	set -e; for platform in $(PLATFORMS); do \
		name=bespoke-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(RELEASE) -o .tools/dist/$$name/ ./cmd/...; \
		cp -R LICENSE CHANGELOG.md docs examples schemas .tools/dist/$$name; \
		cp internal/release/archive.md .tools/dist/$$name/README.md; \
		tar -czf dist/$$name.tar.gz -C .tools/dist $$name; \
	done
	helm=$$($(FETCH) helm) && "$$helm" package charts/* --destination dist
	cd dist && $$(command -v sha256sum || echo shasum -a 256) *.tar.gz *.tgz > SHA256SUMS

# The suites build the commands without a stamp. They must find them up to date, since other suites are running them.
test: STAMP :=
test: build ## Run the unit and integration suites; PACKAGES=./health/... narrows them
	@status=0; \
	$(if $(filter-out $(LONG_SUITES),$(SELECTED)),go test -p $(PROCS) -timeout $(TIMEOUT) $(filter-out $(LONG_SUITES),$(SELECTED)) || status=1;) \
	for suite in $(notdir $(filter $(LONG_SUITES),$(SELECTED))); do \
		go tool ginkgo --procs $(PROCS) --timeout $(TIMEOUT) --silence-skips ./test/$$suite || status=1; \
	done; \
	exit $$status

# Suites that run a binary get it from `go build`, which takes -race from GOFLAGS too.
test-race: ## Run the suites under the race detector; needs a C compiler
	CGO_ENABLED=1 GOFLAGS="$$(go env GOFLAGS) -race" $(MAKE) test TIMEOUT=90m

soak: $(addprefix soak-,$(SEED)) ## Inject FAULTS faults for each SEED while works change at random; -j2 -O runs two seeds side by side

soak-%: build
	go test -timeout 0 -count 1 -v ./test/faults -ginkgo.v -ginkgo.timeout 24h -faults $(FAULTS) -seed $* -agent "$(CURDIR)/bin/agent"

bench: ## Measure the agent between real API servers; CASES=Flapping chooses cases, and BENCH='-works 2000' or '-agent FILE' changes the run
	go test -timeout 0 -run '^$$' -bench '$(CASES)' -benchtime 1x ./test/bench $(BENCH)

test-alerts: ## Test the alert rules; needs promtool
	$(PROMTOOL) check rules --lint-fatal charts/*/files/alerts.yaml
	$(PROMTOOL) test rules test/charts/alerts/*.yaml

# Nothing can be fetched from inside the suite's network namespace, so everything is made ready first.
test-e2e: ## Install the image and charts on a real kubelet; needs root and what .ci/install installs
	test/e2e/isolate --check
	$(MAKE) build charts image TRIMPATH=
	$(FETCH) control-plane node helm
	CGO_ENABLED=0 go build -o .tools/e2e/workload ./test/e2e/workload
	go test -c -tags e2e -o .tools/e2e/suite ./test/e2e
	test/e2e/isolate .tools/e2e/suite -test.timeout 15m -ginkgo.v

# With exec, make waits for the demo itself to clean up after Ctrl-C.
demo: build ## Run a hub and three spokes on loopback; KEEP=1 leaves them up to explore
	go build -o .tools/bin/demo ./test/demo
	@exec .tools/bin/demo $(if $(filter-out 0,$(KEEP)),--keep)

fleet: build ## Run the demo's clusters without its story, to follow docs/guides on
	go build -o .tools/bin/demo ./test/demo
	@exec .tools/bin/demo --guides

lint: $(GOLANGCI_LINT) ## Lint all code, tests included
	$(GOLANGCI_LINT) run $(PACKAGES)

generate: $(CONTROLLER_GEN) ## Regenerate the CRD, the deep-copy code, the JSON Schemas and the kinds' reference pages from api/
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=charts/bespoke-hub/crds
	$(CONTROLLER_GEN) crd paths=./internal/release/mkreference/kinds output:stdout > .tools/kinds.yaml
	go run ./internal/release/mkreference < .tools/kinds.yaml

tools: $(CONTROLLER_GEN) $(GOLANGCI_LINT) ## Install the pinned generator and linter into .tools/bin

clean: ## Remove what was built or fetched
	rm -rf bin dist .tools charts/*/ocm

# A tool's file name holds its version, so changing a pin reinstalls it.
$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	ln -f $(TOOLS)/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	ln -f $(TOOLS)/golangci-lint $@
