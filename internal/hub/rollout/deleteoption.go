package rollout

import (
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"
)

// DeleteOptionFor returns the deleteOption to give a work before deleting it, or nil if its own will do. The
// objects that the template orphans are then orphaned even on a cluster that has an earlier revision.
func (s *Set) DeleteOptionFor(w *Work) *workv1.DeleteOption {
	wanted, own := s.Spec.ManifestWorkTemplate.DeleteOption, w.deleteOption
	if wanted == nil || own != nil && own.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan {
		return nil
	}
	if wanted.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan {
		return wanted
	}
	rules := slices.Clone(orphaningRules(own))
	for _, rule := range orphaningRules(wanted) {
		if !slices.Contains(rules, rule) {
			rules = append(rules, rule)
		}
	}
	if len(rules) == len(orphaningRules(own)) {
		return nil
	}
	return &workv1.DeleteOption{PropagationPolicy: wanted.PropagationPolicy, SelectivelyOrphan: &workv1.SelectivelyOrphan{OrphaningRules: rules}}
}

func orphaningRules(option *workv1.DeleteOption) []workv1.OrphaningRule {
	if option == nil || option.PropagationPolicy != workv1.DeletePropagationPolicyTypeSelectivelyOrphan || option.SelectivelyOrphan == nil {
		return nil
	}
	return option.SelectivelyOrphan.OrphaningRules
}
