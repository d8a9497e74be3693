package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workv1alpha1 "open-cluster-management.io/api/work/v1alpha1"

	"github.com/bespoke-agent/bespoke/internal/hub/placement"
)

// These keep a status small whatever the size of the fleet, and whatever its agents write.
const (
	maxDetail  = 400
	maxNamed   = 10
	maxMessage = 8192
	// maxSummary is for a message that repeats the start of another.
	maxSummary = 768
)

// ConditionWorksRefused is present while the API server refuses or alters some of a set's works, which no
// work can tell a reader of the hub. Its reason is the rollout's Phase.
const ConditionWorksRefused = "WorksRefused"

// ConditionRemovalsPending is present while clusters that have left keep their works.
const ConditionRemovalsPending = "RemovalsPending"

// ConditionDiffersOnOCM is present while an OCM hub would treat the set otherwise.
const (
	ConditionDiffersOnOCM = "DiffersOnOCM"
	reasonNotPortable     = "NotPortable"
)

// The reasons of ConditionRemovalsPending.
const (
	ReasonGracePeriod      = "GracePeriod"
	ReasonAwaitingApproval = "AwaitingApproval"
)

// Status returns the set's status under this plan, with some further conditions.
func (p *Plan) Status(now time.Time, further ...metav1.Condition) workv1alpha1.ManifestWorkReplicaSetStatus {
	status := workv1alpha1.ManifestWorkReplicaSetStatus{Summary: summarize(p.Clusters)}
	selected := make(map[string]bool, len(p.Clusters))
	for _, c := range p.Clusters {
		selected[c.Name] = true
	}
	for cluster, w := range p.works {
		if !selected[cluster] {
			tally(&status.Summary, w)
		}
	}
	for _, planned := range p.Placements {
		status.PlacementsSummary = append(status.PlacementsSummary, p.placementSummary(planned))
	}
	rolledOut := p.rolledOut()
	conditions := slices.Concat([]metav1.Condition{p.verified(), rolledOut, p.applied()}, p.readiness(rolledOut.Message, now), p.waiting(), further)
	if refused := slices.DeleteFunc(slices.Clone(p.Clusters), func(c *Cluster) bool { return !c.refused }); len(refused) > 0 {
		conditions = append(conditions, metav1.Condition{
			Type: ConditionWorksRefused, Status: metav1.ConditionTrue, Reason: string(p.Phase), Message: truncate(name(refused), maxMessage),
		})
	}
	if reason, message := p.pendingRemovals(); reason != "" {
		conditions = append(conditions, metav1.Condition{Type: ConditionRemovalsPending, Status: metav1.ConditionTrue, Reason: reason, Message: message})
	}
	if differences := p.Set.Differences(p.selections); len(differences) > 0 {
		conditions = append(conditions, metav1.Condition{
			Type: ConditionDiffersOnOCM, Status: metav1.ConditionTrue, Reason: reasonNotPortable,
			Message: truncate("Before this set goes to an OCM hub: "+list(differences, len(differences), ". Also, "), maxMessage),
		})
	}
	status.Conditions = p.Set.conditions(now, conditions...)
	return status
}

// pendingRemovals returns no reason if there are none.
func (p *Plan) pendingRemovals() (reason, message string) {
	if held := p.Departures.In(Held).Clusters(); len(held) > 0 {
		return ReasonAwaitingApproval, p.Set.DescribeHold(held)
	}
	var named []string
	waiting := slices.CompactFunc(p.Departures.In(Waiting), func(a, b Departure) bool { return a.Work.Namespace == b.Work.Namespace })
	for _, d := range waiting[:min(len(waiting), maxNamed)] {
		until := d.record.Since.Add(p.grace).UTC().Format(time.RFC3339)
		if p.Set.Paused() {
			until += " and the end of the pause"
		}
		named = append(named, d.Work.Namespace+" until "+until)
	}
	if len(waiting) == 0 {
		return "", ""
	}
	return ReasonGracePeriod, "Clusters have left, and keep their works in case they return: " + list(named, len(waiting), ", ")
}

// DescribeHold says why some clusters keep their works, and what to do.
func (s *Set) DescribeHold(clusters []string) string {
	return "Over half of the set's clusters left, so these keep their works: " + list(clusters, len(clusters), ", ") +
		". Have a placement select them again, or delete the works with: " + s.ApproveRemovalsCommand()
}

// Deleting returns the status of a set that waits for its works to go.
func (s *Set) Deleting(works []*Work, now time.Time) workv1alpha1.ManifestWorkReplicaSetStatus {
	var status workv1alpha1.ManifestWorkReplicaSetStatus
	var names []string
	for _, w := range works {
		tally(&status.Summary, w)
		names = append(names, w.Namespace+"/"+w.Name)
	}
	slices.Sort(names)
	message := "The set is being deleted, and waits for the works " + list(names, len(names), ", ")
	status.Conditions = s.conditions(now, append(readiness(ReasonDeleting, message, false),
		condition(workv1alpha1.ManifestWorkReplicaSetConditionPlacementRolledOut, workv1alpha1.ReasonProgressing, message),
		condition(workv1alpha1.ManifestWorkReplicaSetConditionManifestworkApplied, workv1alpha1.ReasonProcessing, message))...)
	return status
}

func (s *Set) conditions(now time.Time, changes ...metav1.Condition) []metav1.Condition {
	conditions := slices.Clone(s.Status.Conditions)
	for _, kind := range []string{ConditionWaiting, ConditionWorksRefused, ConditionRemovalsPending, ConditionDiffersOnOCM} {
		if meta.FindStatusCondition(changes, kind) == nil {
			meta.RemoveStatusCondition(&conditions, kind)
		}
	}
	for _, c := range changes {
		c.ObservedGeneration, c.LastTransitionTime = s.Generation, metav1.Unix(now.Unix(), 0)
		meta.SetStatusCondition(&conditions, c)
	}
	return conditions
}

func condition(kind, reason, message string) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: truncate(message, maxMessage)}
	if reason == workv1alpha1.ReasonAsExpected || reason == workv1alpha1.ReasonComplete {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (p *Plan) placementSummary(planned *Placement) workv1alpha1.PlacementSummary {
	available := 0
	for _, group := range planned.Groups {
		available += one(group.Available())
	}
	summary := summarize(planned.Clusters)
	if planned.Err != nil && len(planned.Clusters) == 0 {
		for _, w := range p.works {
			if w.Labels[PlacementLabel] == planned.Name {
				tally(&summary, w)
			}
		}
	}
	return workv1alpha1.PlacementSummary{
		Name: planned.Name, AvailableDecisionGroups: fmt.Sprintf("%d/%d", available, len(planned.Groups)), Summary: summary,
	}
}

func summarize(clusters []*Cluster) workv1alpha1.ManifestWorkReplicaSetSummary {
	summary := workv1alpha1.ManifestWorkReplicaSetSummary{DesiredTotal: len(clusters)}
	for _, c := range clusters {
		if c.Work != nil {
			tally(&summary, c.Work)
		}
		summary.Updated += one(c.Current && c.Work.observed.applied)
	}
	return summary
}

// tally counts True conditions of any generation, as OCM does.
func tally(summary *workv1alpha1.ManifestWorkReplicaSetSummary, w *Work) {
	summary.Total++
	summary.Applied += one(w.anyGeneration.applied)
	summary.Available += one(w.anyGeneration.available)
	summary.Progressing += one(w.anyGeneration.progressing)
	summary.Degraded += one(w.anyGeneration.degraded)
}

func one(when bool) int {
	if when {
		return 1
	}
	return 0
}

func (p *Plan) verified() metav1.Condition {
	const kind = workv1alpha1.ManifestWorkReplicaSetConditionPlacementVerified
	if p.Set.Err != nil {
		return condition(kind, workv1alpha1.ReasonNotAsExpected, "The set is refused, and its works stay as they are: "+p.Set.Err.Error())
	}
	var faults []string
	reason := workv1alpha1.ReasonPlacementDecisionNotFound
	for _, planned := range p.Placements {
		if planned.Err == nil {
			continue
		}
		faults = append(faults, planned.describe())
		if !errors.Is(planned.Err, placement.ErrMissing) && !errors.Is(planned.Err, placement.ErrUndecided) {
			reason = workv1alpha1.ReasonNotAsExpected
		}
	}
	switch {
	case len(faults) > 0:
		return condition(kind, reason, list(faults, len(faults), ". ")+". No work is deleted meanwhile")
	case len(p.Clusters) == 0:
		return condition(kind, workv1alpha1.ReasonPlacementDecisionEmpty, "No cluster is selected")
	}
	return condition(kind, workv1alpha1.ReasonAsExpected, fmt.Sprintf("Clusters selected: %d", len(p.Clusters)))
}

func (p *Plan) rolledOut() metav1.Condition {
	const kind = workv1alpha1.ManifestWorkReplicaSetConditionPlacementRolledOut
	var parts []string
	reason := workv1alpha1.ReasonProgressing
	offline := p.Offline()
	if p.Phase == Complete {
		reason, parts = workv1alpha1.ReasonComplete, []string{fmt.Sprintf("Revision %s has succeeded on every cluster", p.Set.Revision)}
		if len(offline) > 0 {
			parts[0] += " that is online"
		}
	}
	for _, phase := range Phases() {
		for _, planned := range p.Placements {
			if planned.Phase == phase && phase != Complete {
				parts = append(parts, planned.describe())
			}
		}
	}
	if p.Set.Err != nil {
		parts = []string{"The set is refused: " + p.Set.Err.Error()}
	}
	message := list(parts, len(parts), ". ")
	if len(offline) > 0 {
		message += ". Offline: " + list(offline, len(offline), ", ")
	}
	if p.Set.Paused() {
		message += ". The set is paused; go on with: " + p.Set.ResumeCommand()
	}
	return condition(kind, reason, message)
}

func (p *Placement) describe() string {
	subject := "Placement " + p.Name
	switch p.Phase {
	case Unverified:
		return subject + " " + truncate(p.Err.Error(), maxDetail)
	case Empty:
		return subject + " selects no cluster"
	case Paused:
		return strings.TrimSuffix(subject+" is paused. "+name(p.Blockers), ". ")
	case Halted:
		return strings.TrimSuffix(subject+" is halted: "+p.Halt+". "+name(p.Blockers), ". ")
	}
	if len(p.Blockers) == 0 {
		return subject + " is rolling out"
	}
	return subject + " is rolling out. " + name(p.Blockers)
}

func (p *Plan) applied() metav1.Condition {
	const kind = workv1alpha1.ManifestWorkReplicaSetConditionManifestworkApplied
	var troubled []*Cluster
	done := 0
	for _, c := range p.Clusters {
		if c.failed() || c.State == Undeliverable {
			troubled = append(troubled, c)
		}
		done += one(c.Current && c.Work.observed.applied && c.Work.observed.available && !c.Work.anyGeneration.progressing && !c.Work.anyGeneration.degraded)
	}
	progress := fmt.Sprintf("Revision %s is applied and available on %d of %d clusters", p.Set.Revision, done, len(p.Clusters))
	switch {
	case len(troubled) > 0:
		return condition(kind, workv1alpha1.ReasonNotAsExpected, progress+". "+name(troubled))
	case p.verified().Status != metav1.ConditionTrue:
		return condition(kind, workv1alpha1.ReasonNotAsExpected, progress+"; see PlacementVerified")
	case done < len(p.Clusters):
		return condition(kind, workv1alpha1.ReasonProcessing, progress)
	}
	return condition(kind, workv1alpha1.ReasonAsExpected, progress)
}

// String is the cluster's state and its reason, as in "edge-7 (Failed): …".
func (c *Cluster) String() string {
	text := c.Name + " (" + string(c.State)
	switch until := c.Until.UTC().Format(time.RFC3339); {
	case c.State == Soaking && c.silent():
		text += ", but its agent is late with its lease"
	case c.State == Soaking:
		text += " until " + until
	case c.Gated() && !c.Until.IsZero():
		text += ", which an OCM hub times out at " + until
	case c.RolledBack():
		text += ", rolled back"
	}
	if c.lapsed() && !c.offline() {
		text += ", offline"
	}
	if c.Detail == "" {
		return text + ")"
	}
	return text + "): " + c.Detail
}

func name(clusters []*Cluster) string {
	var named []string
	for _, c := range clusters[:min(len(clusters), maxNamed)] {
		named = append(named, c.String())
	}
	return list(named, len(clusters), "; ")
}

// list joins the first of a total of items, and counts the others.
func list(items []string, total int, separator string) string {
	text := strings.Join(items[:min(len(items), maxNamed)], separator)
	if total > maxNamed {
		text += fmt.Sprintf("%sand %d more", separator, total-maxNamed)
	}
	return text
}

func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
