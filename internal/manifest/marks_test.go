package manifest_test

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func TestMarksToKeep(t *testing.T) {
	type marks = map[string]string
	const ours, helm, argo, flux = "bespoke.dev/keep", "helm.sh/resource-policy", "argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune"
	for _, c := range []struct {
		labels, annotations marks
		want                manifest.Keep
	}{
		{nil, nil, ""},
		{nil, marks{ours: "true"}, manifest.KeepAlways},
		{marks{ours: "true"}, marks{ours: "false"}, manifest.KeepAlways},
		{nil, marks{ours: "flase"}, manifest.KeepAlways},
		{nil, marks{ours: ""}, manifest.KeepAlways},
		{nil, marks{ours: "false"}, manifest.KeepNever},
		{nil, marks{ours: "false", helm: " Keep\n"}, manifest.KeepAlways},
		{nil, marks{helm: "delete"}, ""},
		{nil, marks{argo: "Validate=false, Prune=false"}, manifest.KeepAlways},
		{nil, marks{argo: "Delete=false"}, manifest.KeepAlways},
		{nil, marks{argo: "Prune=confirm"}, manifest.KeepAlways},
		{nil, marks{argo: "PruneLast=true,Validate=false"}, ""},
		{marks{flux: "disabled"}, nil, manifest.KeepAlways},
		{nil, marks{flux: "Disabled"}, manifest.KeepAlways},
		{nil, marks{flux: "enabled"}, ""},
	} {
		NewWithT(t).Expect(manifest.KeepOf(c.labels, c.annotations)).To(Equal(c.want), "%+v", c)
	}
}
