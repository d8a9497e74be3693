package preview

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/order"
	"github.com/bespoke-agent/bespoke/internal/render"
)

// Schedule is the order in which a work's objects have their turns.
type Schedule struct {
	// Steps has a heading for each of an installation, an upgrade and a deletion, and under it a line for each step.
	Steps []string
	// Objects are the indexes of all rendered objects, by their first turn. Hooks that never run come last.
	Objects []int
	// Turns says, by index, when an object has its turns. It is empty for a work that is applied all at once.
	Turns map[int][]string
}

// ScheduleOf works out a schedule with the agent's own code.
func ScheduleOf(rendered *render.Result) Schedule {
	s, placed := Schedule{Turns: map[int][]string{}}, map[int]bool{}
	place := func(i int) {
		if !placed[i] {
			s.Objects, placed[i] = append(s.Objects, i), true
		}
	}
	for _, operation := range []struct {
		name  string
		state order.State
	}{
		{"install", order.State{Mode: order.Run}}, {"upgrade", order.State{Mode: order.Run, From: order.PastPostInstall}}, {"deletion", order.State{Mode: order.Delete}},
	} {
		if !rendered.Ordered {
			break
		}
		sequence := order.Of(rendered, operation.state)
		s.Steps = append(s.Steps, operation.name+" waits in turn for")
		for _, dependency := range rendered.Policy.DependsOn {
			if operation.state.Mode == order.Run {
				s.Steps = append(s.Steps, strings.TrimRight("  dependency "+dependency.Name+" "+dependency.Version, " "))
			}
		}
		for _, step := range sequence.Steps {
			s.Steps = append(s.Steps, "  "+sequence.Describe(step))
			for i, turn := range turnsIn(step) {
				place(i)
				if !slices.Contains(s.Turns[i], turn) {
					s.Turns[i] = append(s.Turns[i], turn)
				}
			}
		}
	}
	for i := range rendered.Objects {
		if hook := rendered.Objects[i].Hook; hook != nil && !placed[i] {
			s.Turns[i] = []string{fmt.Sprintf("never, as a %q hook", hook.Stated)}
		}
		place(i)
	}
	return s
}

func turnsIn(step order.Step) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		turn, indexes := "as a "+string(step.Event)+" hook", step.Hooks
		switch step.Action {
		case order.ApplyPrerequisites:
			turn, indexes = "before the hooks", step.Objects
		case order.ApplyWave:
			turn, indexes = fmt.Sprint("in wave ", step.Wave), slices.Concat(step.Objects, step.Hooks)
		case order.DeleteHooks, order.AwaitHealth, order.Release:
			return
		case order.RunHooks:
		}
		for _, i := range indexes {
			if !yield(i, turn) {
				return
			}
		}
	}
}

// neverRuns reports whether an object is a hook whose faults can't fail its work.
func neverRuns(rendered *render.Result, object *render.Object) bool {
	return object.Hook != nil && !slices.ContainsFunc(object.Hook.Events, func(event manifest.Event) bool { return event != manifest.Test || rendered.Policy.Tests })
}

// checkDependencies reports cycles, and the dependencies that wouldn't be met though every work were healthy.
func (l *layout) checkDependencies(c *Cluster) {
	nodes, byName := make([]order.Work, len(c.Works)), map[string]*Work{}
	for i, w := range c.Works {
		// The work of a replica set goes by "namespace/name" here, and on the hub by a generated name.
		nodes[i] = order.Work{Name: cmp.Or(w.HubName, w.Name), ReplicaSet: manifest.ReplicaSetOf(w.Input.Work), Healthy: w.Rendered != nil || w.Unknown != nil}
		if w.Rendered != nil {
			nodes[i].Policy = w.Rendered.Policy
		}
		byName[nodes[i].Name] = w
	}
	graph := order.NewGraph(nodes)
	for i, w := range c.Works {
		if cycle := graph.Cycle(nodes[i]); cycle != nil {
			for j, name := range cycle {
				w.Affected, cycle[j] = w.Affected || byName[name].Affected, byName[name].Name
			}
			w.Errors = append(w.Errors, "its dependencies form a cycle: "+strings.Join(cycle, " -> "))
		}
		for _, dependency := range nodes[i].Policy.DependsOn {
			alone, found := nodes[i], graph.Resolve(nodes[i], dependency.Name)
			alone.Policy.DependsOn = []v1alpha1.Dependency{dependency}
			for _, unmet := range graph.Unmet(alone) {
				if len(found) == 0 && !l.fleet.Online {
					w.Notes = append(w.Notes, "it waits for dependency "+dependency.Name+", which no work in the files meets")
					continue
				}
				w.Affected = w.Affected || len(found) > 0 && byName[found[0].Name].Affected
				w.Errors = append(w.Errors, "it would wait for "+unmet)
			}
		}
	}
}
