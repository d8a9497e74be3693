package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/hub/rollout"
	"github.com/bespoke-agent/bespoke/internal/plugin/progress"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
)

const (
	barWidth      = 20
	blockersShown = 10
)

// show prints a status if it has changed. On a terminal it takes the place of the last one.
func (s *session) show(status progress.Fleet, wholeFleet bool, shown []string) ([]string, error) {
	lines := s.statusLines(status, wholeFleet)
	switch {
	case slices.Equal(lines, shown):
		return shown, nil
	case s.output != "":
		if shown != nil && s.output == "yaml" {
			fmt.Fprintln(s.Out, "---")
		}
		return lines, emit(s, status)
	case shown != nil && width(s.Out) > 0:
		fmt.Fprintf(s.Out, "\x1b[%dA\x1b[J", len(shown))
	}
	_, err := fmt.Fprintln(s.Out, strings.Join(lines, "\n"))
	return lines, err
}

func (s *session) statusLines(status progress.Fleet, wholeFleet bool) (lines []string) {
	if wholeFleet {
		lines = append(lines, fmt.Sprintf("%d clusters, %d degraded works", status.Clusters, len(status.Degraded)))
		lines = append(lines, s.listed(status.Degraded)...)
	}
	for _, r := range status.Rollouts {
		colour := cmp.Or(map[rollout.Phase]int{rollout.Complete: green, rollout.Halted: red}[r.Phase], yellow)
		heading := plain(r.Name) + ": " + s.paint(colour, string(r.Phase))
		if len(r.AwaitingApproval) > 0 {
			heading += ", " + s.paint(red, "but removals await approval")
		}
		lines = append(lines, heading)
		for _, g := range r.Groups {
			lines = append(lines, fmt.Sprintf("  %-24.24s [%s] %d/%d", plain(g.Name), s.bar(g), g.Succeeded, g.Total))
		}
		lines = append(lines, s.listed(r.Blockers)...)
		if len(r.Leaving) > 0 {
			lines = append(lines, s.listed([]string{"Clusters have left, and still have their works: " + source.Abridge(r.Leaving)})...)
		}
	}
	return lines
}

// bar rounds so that one cluster of thousands still shows.
func (s *session) bar(g progress.Group) string {
	cells := func(count int) int { return (count*barWidth + g.Total - 1) / max(g.Total, 1) }
	failed := cells(g.Failed)
	underway := min(cells(g.Underway), barWidth-failed)
	succeeded := min(g.Succeeded*barWidth/max(g.Total, 1), barWidth-failed-underway)
	return s.paint(green, strings.Repeat("#", succeeded)) + s.paint(yellow, strings.Repeat(">", underway)) +
		s.paint(red, strings.Repeat("x", failed)) + strings.Repeat(".", barWidth-succeeded-underway-failed)
}

// listed wraps its lines on a terminal, where each must take one row for the view to be redrawn.
func (s *session) listed(items []string) (lines []string) {
	for _, item := range items[:min(len(items), blockersShown)] {
		line, room := "  -", width(s.Out)-1
		for _, word := range strings.Fields(plain(item)) {
			for piece := range slices.Chunk([]rune(word), cmp.Or(max(room-4, 0), len(word))) {
				if room > 0 && len([]rune(line))+1+len(piece) > room {
					lines, line = append(lines, line), "   "
				}
				line += " " + string(piece)
			}
		}
		lines = append(lines, line)
	}
	if len(items) > blockersShown {
		lines = append(lines, fmt.Sprintf("  - and %d more", len(items)-blockersShown))
	}
	return lines
}
