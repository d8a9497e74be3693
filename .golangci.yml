version: "2"

run:
  build-tags: [e2e]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
  - bodyclose
  - copyloopvar
  - depguard
  - durationcheck
  - errname
  - errorlint
  - ginkgolinter
  - gochecknoglobals
  - gochecknoinits
  - gocognit
  - gocritic
  - godox
  - intrange
  - loggercheck
  - misspell
  - nilerr
  - nolintlint
  - revive
  - unconvert
  - unparam
  - usestdlibvars
  - wastedassign

  settings:
    depguard:
      rules:
        # Decisions are functions of their inputs, so that the plugin can make them offline.
        pure:
          files: ["**/apply/render/**", "**/apply/tier/**", "**/apply/fields/**", "**/apply/ignore/**", "**/apply/prune/**", "**/manifest/**",
            "**/apply/statefulset/**", "**/health/**", "!**/health/probe/**", "**/hub/placement/**", "**/hub/rollout/**",
            "**/expression/**", "**/plugin/preview/**", "**/plugin/progress/**", "!$test"]
          deny:
          - {pkg: k8s.io/client-go/applyconfigurations, desc: &pure a pure package imports no client}
          - {pkg: k8s.io/client-go/discovery, desc: *pure}
          - {pkg: k8s.io/client-go/dynamic, desc: *pure}
          - {pkg: k8s.io/client-go/informers, desc: *pure}
          - {pkg: k8s.io/client-go/kubernetes$, desc: *pure}
          - {pkg: k8s.io/client-go/kubernetes/typed, desc: *pure}
          - {pkg: k8s.io/client-go/listers, desc: *pure}
          - {pkg: k8s.io/client-go/metadata, desc: *pure}
          - {pkg: k8s.io/client-go/rest, desc: *pure}
          - {pkg: k8s.io/client-go/tools, desc: *pure}
          - {pkg: open-cluster-management.io/api/client, desc: *pure}
          - {pkg: sigs.k8s.io/controller-runtime, desc: *pure}
          - {pkg: net/http, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/agent, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/apply$, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/apply/executor, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/apply/inspect, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/apply/inventory, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/apply/spoke, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/health/probe, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/hubclient, desc: *pure}
          - {pkg: github.com/bespoke-agent/bespoke/mirror, desc: *pure}
        # hubclient -> render -> tier -> apply -> health. Only the programs put the stages together.
        stages:
          files: ["**/hubclient/**", "**/apply/**", "**/health/**", "**/mirror/**", "**/manifest/**", "**/expression/**", "!$test"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/agent, desc: &flow data flows one way}
          - {pkg: github.com/bespoke-agent/bespoke/daemon, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/hub$, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/hub/, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/plugin, desc: *flow}
        hubclient:
          files: ["**/hubclient/**", "**/mirror/**", "**/manifest/**", "**/expression/**", "!$test"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/apply, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/health, desc: *flow}
        decisions:
          files: ["**/apply/render/**", "**/apply/tier/**", "!$test"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/health, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/apply/spoke, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/apply/inventory, desc: *flow}
        apply:
          files: ["**/apply/**", "!$test"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/hubclient, desc: *flow}
        health:
          files: ["**/health/**", "!$test"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/apply, desc: *flow}
          - {pkg: github.com/bespoke-agent/bespoke/hubclient, desc: *flow}
        # The agent's memory at start grows with its import graph.
        lean:
          files: ["$all", "!$test", "!**/test/**"]
          deny:
          - {pkg: github.com/bespoke-agent/bespoke/test, desc: &lean only tests may import this}
          - {pkg: github.com/onsi, desc: *lean}
          - {pkg: pgregory.net/rapid, desc: *lean}
          - {pkg: sigs.k8s.io/controller-runtime/pkg/envtest, desc: *lean}
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
      - name: dot-imports
        arguments:
        - allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, github.com/onsi/gomega/gstruct]

  exclusions:
    presets: [std-error-handling]
    rules:
    # A Ginkgo container is one function that holds many specs.
    - {path: _test\.go, linters: [gocognit]}

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/bespoke-agent/bespoke]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
