package plugin

import (
	"fmt"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/bespoke-agent/bespoke/internal/plugin/fetch"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
)

// charts is how a command gets at charts and artifacts.
type charts struct {
	registries fetch.Registries
	fetcher    fetch.Fetcher
	renderer   preview.Renderer
}

// addChartFlags adds helm's flags of the same names.
func (c *charts) addChartFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.registries.CAFile, "ca-file", "", "Trust this CA too for registries")
	flags.StringVar(&c.registries.Config, "registry-config", "", "Helm's file of registry logins; Docker's logins are tried after it")
	flags.StringSliceVar(&c.fetcher.APIVersions, "api-versions", nil, "API versions that charts see besides Helm's defaults, such as monitoring.coreos.com/v1")
	flags.Func("kube-version", "The Kubernetes `version` of a cluster whose ManagedCluster states none", func(version string) error {
		parsed, err := common.ParseKubeVersion(version)
		if err != nil {
			return fmt.Errorf("it isn't a version such as 1.34.3: %w", err)
		}
		c.renderer.Version = parsed.Version
		return nil
	})
}
