package spoke

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func TestTheMostStableVersionIsPreferred(t *testing.T) {
	for want, versions := range map[string][]string{"v1": {"v1beta1", "v1", "v2alpha1"}, "v10": {"v2", "v10"}, "v1beta2": {"v1beta2", "v1beta1", "v1alpha3"}} {
		kinds := Kinds{served: map[schema.GroupVersion][]resource{}}
		for _, version := range versions {
			kinds.served[schema.GroupVersion{Group: "example.com", Version: version}] = []resource{{name: "widgets"}}
		}
		version, _ := kinds.Version(manifest.Key{Group: "example.com", Resource: "widgets"})
		NewWithT(t).Expect(version).To(Equal(want))
	}
}
