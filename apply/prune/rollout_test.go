package prune_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/apply/prune"
)

func TestWhichWorkloadsMayHaveOldPods(t *testing.T) {
	for _, c := range []struct {
		resource   string
		generation int
		status     string
		want       bool
	}{
		{"deployments.apps", 2, "observedGeneration: 2, replicas: 3, updatedReplicas: 3", false},
		{"deployments.apps", 2, "observedGeneration: 1, replicas: 3, updatedReplicas: 3", true},
		{"deployments.apps", 2, "observedGeneration: 2, replicas: 4, updatedReplicas: 3", true},
		{"deployments.apps", 2, "observedGeneration: 2, replicas: 3, updatedReplicas: 3, terminatingReplicas: 1", true},
		{"deployments.apps", 2, "observedGeneration: 2", false},
		{"deployments.apps", 2, "", true},
		{"deployments.apps", 1, "", false},
		{"statefulsets.apps", 1, "", true},
		{"statefulsets.apps", 2, "observedGeneration: 2, replicas: 3", true},
		{"statefulsets.apps", 2, "observedGeneration: 2, replicas: 3, updatedReplicas: 3", false},
		{"daemonsets.apps", 2, "observedGeneration: 2, currentNumberScheduled: 2, updatedNumberScheduled: 1", true},
		{"daemonsets.apps", 2, "observedGeneration: 2, currentNumberScheduled: 2, updatedNumberScheduled: 2", false},
		{"cronjobs.batch", 2, "active: [{name: run}]", true},
		{"cronjobs.batch", 2, "", false},
		{"rollouts.argoproj.io", 2, `observedGeneration: "2", replicas: 3, updatedReplicas: 1`, true},
		{"rollouts.argoproj.io", 2, `observedGeneration: "2", replicas: 3, updatedReplicas: 3`, false},
		{"widgets.example.com", 2, "replicas: 3", false},
	} {
		live := parse(fmt.Sprintf("metadata: {generation: %d}, status: {%s}", c.generation, c.status))
		NewWithT(t).Expect(prune.MayHaveOldPods(key(c.resource, "x"), live)).To(Equal(c.want), "%+v", c)
	}
}
