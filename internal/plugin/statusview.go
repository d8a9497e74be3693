package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/console"
	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const (
	groupWidth    = 24
	barWidth      = 20
	blockersShown = 10
)

// show prints a status if it has changed. On a terminal it takes the place of the last one.
func (o *statusOptions) show(status progress.Fleet, wholeFleet bool, shown []string) ([]string, error) {
	lines, columns := o.statusLines(status, wholeFleet), console.Width(o.Out)
	switch {
	case slices.Equal(lines, shown):
		return shown, nil
	case o.output != "":
		if shown != nil && o.output == "yaml" {
			fmt.Fprintln(o.Out, "---")
		}
		return lines, o.emit(status)
	case shown != nil && columns > 0:
		fmt.Fprintf(o.Out, "\x1b[%dA\x1b[J", console.Rows(shown, columns))
	}
	_, err := fmt.Fprintln(o.Out, strings.Join(lines, "\n"))
	return lines, err
}

func (o *statusOptions) statusLines(status progress.Fleet, wholeFleet bool) (lines []string) {
	if wholeFleet {
		lines = append(lines, fmt.Sprintf("%d clusters, %d degraded works", status.Clusters, len(status.Degraded)))
		lines = append(lines, o.listed(status.Degraded)...)
		lines = append(lines, o.waitLines(status.Waiting)...)
	}
	for _, r := range status.Rollouts {
		colour := cmp.Or(map[rollout.Phase]int{rollout.Complete: green, rollout.Halted: red}[r.Phase], yellow)
		heading := console.Plain(r.Name) + ": " + o.paint(colour, string(r.Phase))
		if r.Paused && r.Phase != rollout.Paused {
			heading += ", " + o.paint(yellow, "and paused")
		}
		if r.NeedsApproval {
			heading += ", " + o.paint(yellow, "and needs an approval to go on")
		}
		if len(r.AwaitingApproval) > 0 {
			heading += ", " + o.paint(red, "but removals await approval")
		}
		lines = append(lines, heading)
		lines = append(lines, o.groupLines(r.Groups)...)
		lines = append(lines, o.listed(r.Blockers)...)
		if r.ApproveWith != "" {
			lines = append(lines, o.listed([]string{"To approve: " + r.ApproveWith})...)
		}
		list := func(lead string, names []string) {
			if len(names) > 0 {
				lines = append(lines, o.listed([]string{lead + ": " + source.Abridge(names)})...)
			}
		}
		list("Placements that select no cluster", r.EmptyPlacements)
		list("Offline, and to catch up when they return", r.Offline)
		list("An OCM hub sends the set's new labels only with the next change of the template", r.StaleLabels)
		list("Clusters have left, and still have their works", r.Leaving)
	}
	return lines
}

// groupLines cuts no name, since it is the end that tells the groups of one placement apart.
func (o *statusOptions) groupLines(groups []progress.Group) (lines []string) {
	width := groupWidth
	for _, g := range groups {
		width = max(width, len(g.Name))
	}
	for _, g := range groups {
		lines = append(lines, fmt.Sprintf("  %-*s [%s] %d/%d", width, console.Plain(g.Name), o.bar(g), g.Succeeded, g.Total))
	}
	return lines
}

func (o *statusOptions) waitLines(waits []progress.Wait) []string {
	if len(waits) == 0 {
		return nil
	}
	var items []string
	for _, wait := range waits {
		items = append(items, fmt.Sprintf("%s/%s (%s): %s", wait.Cluster, wait.Work, wait.For, wait.Message))
	}
	return append([]string{fmt.Sprintf("%d waiting works of no set", len(waits))}, o.listed(items)...)
}

// bar rounds so that one cluster of thousands still shows.
func (o *statusOptions) bar(g progress.Group) string {
	cells := func(count int) int { return (count*barWidth + g.Total - 1) / max(g.Total, 1) }
	failed := cells(g.Failed)
	underway := min(cells(g.Underway), barWidth-failed)
	succeeded := min(g.Succeeded*barWidth/max(g.Total, 1), barWidth-failed-underway)
	return o.paint(green, strings.Repeat("#", succeeded)) + o.paint(yellow, strings.Repeat(">", underway)) +
		o.paint(red, strings.Repeat("x", failed)) + strings.Repeat(".", barWidth-succeeded-underway-failed)
}

// listed returns the first few items, wrapped on a terminal.
func (o *statusOptions) listed(items []string) (lines []string) {
	for _, item := range items[:min(len(items), blockersShown)] {
		lines = append(lines, console.Wrap("  -", item, console.Width(o.Out))...)
	}
	if len(items) > blockersShown {
		lines = append(lines, fmt.Sprintf("  - and %d more", len(items)-blockersShown))
	}
	return lines
}
