package manifest_test

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/internal/manifest"
)

func TestWildcardsMatchLikeARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, name := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,6}`).Draw(t, "name")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
		if got := (manifest.Key{Name: name}).Matches(workv1.ResourceIdentifier{Name: pattern}); got != want {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestEachOptionComesFromTheFirstEntryThatSetsIt(t *testing.T) {
	g := NewWithT(t)
	key := manifest.Key{Resource: "configmaps", Namespace: "shop", Name: "a"}
	matching := workv1.ResourceIdentifier{Resource: "configmaps", Namespace: "*", Name: "*"}
	first, second := []workv1.FeedbackRule{{Type: workv1.WellKnownStatusType}}, []workv1.FeedbackRule{{Type: workv1.JSONPathsType}}
	options := manifest.OptionsFor(&workv1.ManifestWorkSpec{ManifestConfigs: []workv1.ManifestConfigOption{
		{ResourceIdentifier: workv1.ResourceIdentifier{Resource: "*", Namespace: "*", Name: "*"}, FeedbackRules: second},
		{ResourceIdentifier: matching, FeedbackRules: first},
		{ResourceIdentifier: matching, FeedbackRules: second, UpdateStrategy: &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeServerSideApply}},
		{ResourceIdentifier: matching, UpdateStrategy: &workv1.UpdateStrategy{Type: workv1.UpdateStrategyTypeReadOnly}},
	}}, key)
	g.Expect(options).To(Equal(manifest.Options{
		Strategy: workv1.UpdateStrategyTypeServerSideApply, ServerSideApply: workv1.ServerSideApplyConfig{FieldManager: "work-agent"}, FeedbackRules: first,
	}))
}

func TestOrphaningRulesAreExactAndNeedTheirPolicy(t *testing.T) {
	key := manifest.Key{Resource: "configmaps", Namespace: "shop", Name: "a"}
	for _, c := range []struct {
		policy workv1.DeletePropagationPolicyType
		name   string
		want   bool
	}{{"SelectivelyOrphan", "a", true}, {"SelectivelyOrphan", "*", false}, {"Foreground", "a", false}, {"Orphan", "b", true}} {
		policy := &workv1.DeleteOption{PropagationPolicy: c.policy, SelectivelyOrphan: &workv1.SelectivelyOrphan{
			OrphaningRules: []workv1.OrphaningRule{{Resource: "configmaps", Namespace: "shop", Name: c.name}},
		}}
		NewWithT(t).Expect(manifest.Orphans(policy, key)).To(Equal(c.want), "%+v", c)
	}
}
