CONTROLLER_GEN_VERSION := v0.23.0
GOLANGCI_LINT_VERSION  := v2.16.0

TOOLS          := $(CURDIR)/.tools/bin
CONTROLLER_GEN := $(TOOLS)/controller-gen-$(CONTROLLER_GEN_VERSION)
GOLANGCI_LINT  := $(TOOLS)/golangci-lint-$(GOLANGCI_LINT_VERSION)

PACKAGES ?= ./...

.PHONY: help build test demo lint generate tools clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build every command into bin/
	go build -o bin/ ./cmd/...

test: build ## Run the unit and integration suites; PACKAGES=./health/... narrows them
	go test -timeout 25m $(PACKAGES)

# With exec, make waits for the demo itself to clean up after Ctrl-C.
demo: build ## Run a hub and three spokes on loopback; KEEP=1 leaves them up to explore
	go build -o .tools/bin/demo ./test/demo
	@exec .tools/bin/demo $(if $(filter-out 0,$(KEEP)),--keep)

lint: $(GOLANGCI_LINT) ## Lint all code, tests included
	$(GOLANGCI_LINT) run $(PACKAGES)

generate: $(CONTROLLER_GEN) ## Regenerate the CRD and the deep-copy code from api/
	$(CONTROLLER_GEN) object crd paths=./api/... output:crd:dir=charts/bespoke-hub/crds

tools: $(CONTROLLER_GEN) $(GOLANGCI_LINT) ## Install the pinned generator and linter into .tools/bin

clean: ## Remove what was built or fetched
	rm -rf bin .tools

# A tool's file name holds its version, so changing a pin reinstalls it.
$(CONTROLLER_GEN):
	GOBIN=$(TOOLS) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(CONTROLLER_GEN_VERSION)
	ln -f $(TOOLS)/controller-gen $@

$(GOLANGCI_LINT):
	GOBIN=$(TOOLS) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	ln -f $(TOOLS)/golangci-lint $@
