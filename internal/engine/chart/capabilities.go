package chart

import (
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

// capabilities returns what the cluster serves once it has the chart's CRDs, which Helm installs before it renders.
func capabilities(cluster *engine.Capabilities, crds []*object) *common.Capabilities {
	all := common.DefaultCapabilities.Copy()
	if cluster != nil && cluster.GitVersion != "" {
		all.KubeVersion = common.KubeVersion{Version: cluster.GitVersion, Major: cluster.Major, Minor: cluster.Minor}
	}
	if cluster != nil && len(cluster.APIVersions) > 0 {
		all.APIVersions = cluster.APIVersions
	}
	served := slices.Clone(all.APIVersions)
	for _, crd := range crds {
		versions, _ := crd.table("spec")["versions"].([]any)
		for _, version := range versions {
			if version := fields(mapAt(version)); crd.isCRD() && version["served"] == true {
				groupVersion := crd.text("spec", "group") + "/" + version.text("name")
				served = append(served, groupVersion, groupVersion+"/"+crd.text("spec", "names", "kind"))
			}
		}
	}
	slices.Sort(served)
	all.APIVersions = slices.Compact(served)
	return all
}

func checkKubeVersion(chart *helmchart.Chart, cluster common.KubeVersion) error {
	wanted := chart.Metadata.KubeVersion
	if wanted == "" || chartutil.IsCompatibleRange(wanted, cluster.String()) {
		return nil
	}
	return fmt.Errorf("chart %s requires kubeVersion %s, and the cluster has %s", chart.Name(), wanted, cluster.Version)
}
