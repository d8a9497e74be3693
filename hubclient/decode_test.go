package hubclient

import (
	"testing"

	. "github.com/onsi/gomega"
	workv1 "open-cluster-management.io/api/work/v1"
)

// A hub whose CRD is older or newer than the agent's types lets these through.
func TestAWorkThatCannotBeDecodedKeepsWhatIsLegible(t *testing.T) {
	const workload = `"workload":{"manifests":[{"kind":"ConfigMap"}]}`
	for name, c := range map[string]struct {
		spec, status, fault string
		check               OmegaMatcher
	}{
		"a policy":      {`"deleteOption":{"ttlSecondsAfterFinished":"hunter2"}`, `{}`, "/spec/deleteOption/ttlSecondsAfterFinished", HaveField("Spec.DeleteOption.PropagationPolicy", workv1.DeletePropagationPolicyTypeOrphan)},
		"an executor":   {`"executor":"hunter2"`, `{}`, "/spec/executor", HaveField("Spec.Executor", Not(BeNil()))},
		"options":       {`"manifestConfigs":{}`, `{"conditions":[{"type":"Applied"}]}`, "/spec/manifestConfigs", HaveField("Status.Conditions", HaveLen(1))},
		"only a status": {`"deleteOption":null`, `{"resourceStatus":{"manifests":[{"resourceMeta":{"ordinal":1e20}}]}}`, "", HaveField("Status", BeZero())},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			work, err := decodeWork([]byte(`{"metadata":{"name":"w"},"spec":{`+c.spec+`,`+workload+`},"status":`+c.status+`}`), nil)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(work).To(And(HaveField("Name", "w"), HaveField("Spec.Workload.Manifests", HaveLen(1)), c.check))
			if c.fault == "" {
				g.Expect(DecodeError(work)).To(Succeed())
			} else {
				g.Expect(DecodeError(work)).To(MatchError("the agent can't decode " + c.fault))
			}
		})
	}
}

func TestASetAndAClusterAreReadPastWhatTheAgentDoesNotNeed(t *testing.T) {
	g := NewWithT(t)
	g.Expect(decodeSet([]byte(`{"metadata":{"name":"s"},"status":{"matchedWorks":1e20}}`), nil)).To(HaveField("Name", "s"))
	g.Expect(decodeCluster([]byte(`{"metadata":{"labels":{"a":"b"}},"spec":{"leaseDurationSeconds":1e20},"status":{"capacity":{"cpu":"many"}}}`), nil)).
		To(HaveField("Labels", HaveKey("a")))
}
