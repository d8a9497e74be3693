package health

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// maxRuleConditions bounds the conditions that rules give one object, and those that they give the work.
const maxRuleConditions = 64

// evaluateRules returns the conditions that an object's rules yield, or last did if it can't be seen.
func (w *rowWriter) evaluateRules(r *row) []metav1.Condition {
	o := r.object
	if len(o.ConditionRules) == 0 {
		return nil
	}
	rules, refused := w.usable.of(o.ConditionRules)
	var conditions []metav1.Condition
	if o.exists() {
		conditions = w.run.Evaluate(reportable(o.Live), rules)
	}
	for _, rule := range rules {
		last := meta.FindStatusCondition(r.previous.Conditions, rule.Condition)
		if last == nil || !byRule(last) {
			continue
		}
		fresh := meta.FindStatusCondition(conditions, rule.Condition)
		switch {
		case fresh != nil && r.keepsFinalReport() && rule.Type == workv1.CelConditionExpressionsType:
			*fresh = *last
		case fresh != nil && isComplete(last) && fresh.Reason == workv1.ConditionRuleExpressionError && w.run.Limited():
			// A busy machine must not thaw the work.
			*fresh = *last
		case !o.exists() && (last.ObservedGeneration == w.Generation || o.Outcome == Untouched || isComplete(last)):
			// Dropping Complete from an object that is gone would thaw the work, and run it again.
			conditions = append(conditions, *last)
		}
	}
	if len(refused) > 0 {
		conditions = append(conditions,
			w.condition(conditionRulesValid, metav1.ConditionUnknown, workv1.ConditionRuleInvalid, Summarize(refused)))
	}
	for i := range conditions {
		conditions[i].ObservedGeneration, conditions[i].LastTransitionTime = w.Generation, metav1.Time{}
		conditions[i].Message = bound(conditions[i].Message, maxManifestMessage)
	}
	return conditions
}

func isComplete(condition *metav1.Condition) bool {
	return condition.Type == workv1.ManifestComplete && condition.Status == metav1.ConditionTrue
}

// ruleLists remembers the result of usableRules, since one long list may select every object of a work.
type ruleLists map[ruleListID]ruleList

type ruleListID struct {
	first  *workv1.ConditionRule
	length int
}

type ruleList struct {
	usable  []workv1.ConditionRule
	refused []string
}

func (l ruleLists) of(rules []workv1.ConditionRule) (usable []workv1.ConditionRule, refused []string) {
	id := ruleListID{&rules[0], len(rules)}
	list, known := l[id]
	if !known {
		list.usable, list.refused = usableRules(rules)
		l[id] = list
	}
	return list.usable, list.refused
}

// usableRules sets aside the rules whose conditions the hub would refuse, or that would pass for the agent's own.
func usableRules(rules []workv1.ConditionRule) (usable []workv1.ConditionRule, refused []string) {
	for _, rule := range rules {
		var problem string
		switch {
		case rule.Type == workv1.WellKnownConditionsType && rule.Condition != workv1.ManifestComplete:
			continue
		case len(rule.Condition) > maxConditionType || len(content.IsLabelKey(rule.Condition)) > 0:
			problem = "is not a valid condition type"
		case reserved(rule.Condition) || rule.Condition == workv1.WorkDeleting:
			problem = "is set by the agent"
		case slices.ContainsFunc(usable, func(other workv1.ConditionRule) bool { return other.Condition == rule.Condition }):
			problem = "already has a rule"
		case len(usable) >= maxRuleConditions && !affectsRollout(rule.Condition):
			problem = fmt.Sprintf("is past the limit of %d rules", maxRuleConditions)
		default:
			usable = append(usable, rule)
			continue
		}
		refused = append(refused, fmt.Sprintf("%q %s", bound(rule.Condition, maxConditionType), problem))
	}
	return usable, refused
}

// affectsRollout reports whether a rule's condition changes what happens to the work.
func affectsRollout(conditionType string) bool {
	return conditionType == workv1.ManifestComplete || isVerdict(conditionType)
}

// aggregateRules gives the work a condition for each type that rules yield, other than the two that
// make up its verdict. False beats Unknown, which beats True.
func (w *workWriter) aggregateRules(rows []*row) []metav1.Condition {
	var types []string
	byType := map[string][]*metav1.Condition{}
	for _, row := range rows {
		for i := range row.status.Conditions {
			condition := &row.status.Conditions[i]
			if !byRule(condition) || isVerdict(condition.Type) || reserved(condition.Type) && condition.Type != conditionRulesValid {
				continue
			}
			if byType[condition.Type] == nil {
				if len(types) >= maxRuleConditions && !affectsRollout(condition.Type) {
					continue
				}
				types = append(types, condition.Type)
			}
			byType[condition.Type] = append(byType[condition.Type], condition)
		}
	}

	conditions := make([]metav1.Condition, 0, len(types))
	for _, conditionType := range types {
		var tally tally
		for _, condition := range byType[conditionType] {
			tally.add(condition.Status)
		}
		status, count := tally.worst()
		// A Complete work is frozen, so its later waves and hooks would never run. A rule must not stand in for an approval.
		if conditionType == workv1.WorkComplete && (w.Wait != nil || w.rolledBack() || w.NeedsApproval && !w.approved()) ||
			conditionType == v1alpha1.ConditionApproved && w.NeedsApproval {
			continue
		}
		message := byType[conditionType][0].Message
		if tally.total > 1 {
			message = fmt.Sprintf("%s is %s for %d of %d manifests", conditionType, status, count, tally.total)
		}
		conditions = append(conditions, w.condition(conditionType, status, reasonAggregated, bound(message, maxManifestMessage)))
	}
	return conditions
}
