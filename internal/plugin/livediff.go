package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/livediff"
	"github.com/bespoke-agent/bespoke/internal/plugin/live"
	"github.com/bespoke-agent/bespoke/internal/plugin/preview"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

// fleetPlan is what the agents say of a change.
type fleetPlan struct {
	Unchanged  []string `json:"unchanged"`
	Changed    []*group `json:"changed"`
	Failed     []*group `json:"failed"`
	Unanswered []*group `json:"unanswered"`
	Notes      []string `json:"notes,omitempty"`
}

// runLive runs `kubectl bespoke diff --live`.
func (o *diffOptions) runLive(ctx context.Context, hub, change *source.Fleet) error {
	if o.timeout <= 0 || o.timeout > livediff.Lifetime {
		return fmt.Errorf("--timeout must be above zero and at most %s, not %s", livediff.Lifetime, o.timeout)
	}
	changes, notes, err := preview.Changes(hub, change, o.cluster)
	if err != nil {
		return err
	}
	asker := &live.Asker{Namespace: o.cluster, Timeout: o.timeout}
	if asker.Client, err = o.hubClient(); err != nil {
		return err
	}
	notes = append(notes, asker.DeleteLeftBehind(ctx, hub.PreviewRequests, time.Now())...)
	// The first interrupt ends the wait, so that the requests are deleted. A second one ends the program.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	var end func()
	asker.Progress, end = o.meter(func(done, total int64, _ int) string {
		return fmt.Sprintf("Asking the agents: %d of %d have answered", done, total)
	})
	answers, undeleted, err := asker.Ask(ctx, changes)
	end()
	if err != nil {
		o.printNotes(undeleted...)
		return err
	}
	plan := groupAnswers(changes, answers)
	if plan.Notes = slices.Concat(notes, labelOnlyChanges(hub, change), undeleted); len(changes) == 0 {
		plan.Notes = append(plan.Notes, "the change reaches no cluster")
	}
	if o.output != "" {
		err = o.emit(plan)
	} else {
		o.printPlan(plan)
	}
	changed := slices.DeleteFunc(slices.Clone(plan.Changed), func(g *group) bool { return !g.Plan.Changes() })
	return cmp.Or(err, diffStatus(len(changed), len(plan.Failed)+len(plan.Unanswered)))
}

func groupAnswers(changes []preview.ClusterChange, answers map[string]live.Answer) fleetPlan {
	// Scripts iterate over these, so none is null.
	plan := fleetPlan{Unchanged: []string{}, Changed: []*group{}, Failed: []*group{}, Unanswered: []*group{}}
	// When a wait began doesn't set a cluster's result apart.
	times := regexp.MustCompile(`since \d{4}-\d\d-\d\dT[\d:]+Z`)
	for _, change := range changes {
		result, err := answers[change.Cluster].Result, answers[change.Cluster].Err
		if err != nil {
			plan.Unanswered = addToGroups(plan.Unanswered, change.Cluster, err.Error(), func() *group { return &group{Errors: []string{err.Error()}} })
			continue
		}
		result.RenameWorks(change.Names)
		text, _ := json.Marshal(result) // it came from JSON
		identity := times.ReplaceAllString(string(text), "")
		switch fresh := func() *group { return &group{Plan: result} }; {
		case result.Fails():
			plan.Failed = addToGroups(plan.Failed, change.Cluster, identity, fresh)
		case result.Changes() || len(result.Works) > 0:
			plan.Changed = addToGroups(plan.Changed, change.Cluster, identity, fresh)
		default:
			plan.Unchanged = append(plan.Unchanged, change.Cluster)
		}
	}
	return plan
}

func (o *diffOptions) printPlan(plan fleetPlan) {
	for _, g := range slices.Concat(plan.Failed, plan.Changed) {
		fmt.Fprintln(o.Out, o.paint(yellow, "# "+g.heading()+": "+g.Plan.Summary()))
		for _, line := range g.Plan.Lines(console.Width(o.Out)) {
			o.printSigned(line)
		}
		fmt.Fprintln(o.Out)
	}
	for _, g := range plan.Unanswered {
		fmt.Fprintln(o.Out, o.paint(red, fitted(o.Out, "#", g.heading()+" didn't answer: "+g.Errors[0])))
	}
	for _, note := range plan.Notes {
		fmt.Fprintln(o.Out, fitted(o.Out, "# note:", note))
	}
	summary := []string{fmt.Sprint(len(plan.Unchanged), " unchanged")}
	for i, groups := range [][]*group{plan.Changed, plan.Failed, plan.Unanswered} {
		clusters := 0
		for _, g := range groups {
			clusters += len(g.Clusters)
		}
		if clusters > 0 {
			summary = append(summary, fmt.Sprint(clusters, []string{" would change", " would fail", " didn't answer"}[i]))
		}
	}
	fmt.Fprintln(o.Out, "Clusters:", strings.Join(summary, ", "))
}
