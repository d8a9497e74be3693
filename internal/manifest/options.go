package manifest

import (
	"slices"

	workv1 "open-cluster-management.io/api/work/v1"
)

// Options are what a work's manifestConfigs and deleteOption say about one object.
type Options struct {
	Strategy        workv1.UpdateStrategyType
	ServerSideApply workv1.ServerSideApplyConfig
	FeedbackRules   []workv1.FeedbackRule
	ConditionRules  []workv1.ConditionRule
	Orphan          bool
}

// OptionsFor collects the options of an object that goes by any of the given keys. (A node pool goes
// by its own key and by that of the workload it was split from.) As under OCM, each option comes
// from the first matching entry that sets it.
func OptionsFor(spec *workv1.ManifestWorkSpec, keys ...Key) Options {
	options := Options{Strategy: workv1.UpdateStrategyTypeUpdate, Orphan: Orphans(spec.DeleteOption, keys...)}
	var strategy *workv1.UpdateStrategy
	for i := range spec.ManifestConfigs {
		config := &spec.ManifestConfigs[i]
		if !slices.ContainsFunc(keys, func(key Key) bool { return key.Matches(config.ResourceIdentifier) }) {
			continue
		}
		if strategy == nil {
			strategy = config.UpdateStrategy
		}
		if len(options.FeedbackRules) == 0 {
			options.FeedbackRules = config.FeedbackRules
		}
		if len(options.ConditionRules) == 0 {
			options.ConditionRules = config.ConditionRules
		}
	}
	if strategy != nil && strategy.Type != "" {
		options.Strategy = strategy.Type
	}
	if options.Strategy == workv1.UpdateStrategyTypeServerSideApply {
		if strategy.ServerSideApply != nil {
			options.ServerSideApply = *strategy.ServerSideApply
		}
		if options.ServerSideApply.FieldManager == "" {
			options.ServerSideApply.FieldManager = workv1.DefaultFieldManager
		}
	}
	return options
}

// Orphans reports whether the policy orphans an object that goes by any of the given keys. Orphaning
// rules take no wildcards.
func Orphans(policy *workv1.DeleteOption, keys ...Key) bool {
	if policy == nil {
		return false
	}
	if policy.PropagationPolicy == workv1.DeletePropagationPolicyTypeSelectivelyOrphan && policy.SelectivelyOrphan != nil {
		return slices.ContainsFunc(policy.SelectivelyOrphan.OrphaningRules, func(rule workv1.OrphaningRule) bool {
			return slices.Contains(keys, Key(rule))
		})
	}
	return policy.PropagationPolicy == workv1.DeletePropagationPolicyTypeOrphan
}
