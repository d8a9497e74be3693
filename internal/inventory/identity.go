package inventory

import (
	"cmp"
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"
)

// Identity tells an agent's AppliedManifestWorks from those of other agents on the same cluster.
type Identity struct {
	HubHash string
	// AgentID is empty for an agent that goes by the hub's hash, as under OCM.
	AgentID string
	// Installation is the same for all replicas of one agent, whatever the hub's address.
	Installation string
}

func (i Identity) id() string { return cmp.Or(i.AgentID, i.HubHash) }

// Ours reports whether the AppliedManifestWork is this agent's to release.
func (s *Store) Ours(appliedWork *AppliedWork) bool {
	former := s.formerIDs.Load()
	return appliedWork.Spec.AgentID == s.identity.id() || former != nil && slices.Contains(*former, appliedWork.Spec.AgentID)
}

// RecognizeFormerIDs takes over the AppliedManifestWorks that this agent wrote under the hash of an earlier address of
// the hub. One AppliedManifestWork proves an ID: by the installation that wrote it, or by the UID of its work. The name
// of a work proves nothing, since another agent may serve another hub here.
func (s *Store) RecognizeFormerIDs(workOnHub func(name string) *workv1.ManifestWork) (former []string) {
	for _, appliedWork := range s.All() {
		id := appliedWork.Spec.AgentID
		if id != appliedWork.Spec.HubHash || id == s.identity.id() || slices.Contains(former, id) {
			continue
		}
		work := workOnHub(appliedWork.Spec.ManifestWorkName)
		sameWork := work != nil && appliedWork.Record.Work == Fingerprint(work.UID)
		if sameWork || appliedWork.Record.Agent != "" && appliedWork.Record.Agent == s.identity.Installation {
			former = append(former, id)
		}
	}
	s.formerIDs.Store(&former)
	return former
}
