package livediff

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/console"
)

// Summary counts the objects by what happens to them.
func (r *Result) Summary() string {
	var counts []string
	for _, action := range actions() {
		switch count := r.Counts[action]; {
		case count > 1 && action == Hook:
			counts = append(counts, fmt.Sprint(count, " hooks"))
		case count > 0:
			counts = append(counts, fmt.Sprint(count, " ", action))
		}
	}
	if len(counts) == 0 {
		return "no object changes"
	}
	return strings.Join(counts, ", ")
}

// Lines returns the result for a person: the works that fail or wait, the objects with the most serious first, and then
// their fields. A line starts with "!" for a failure, "-" for a loss, "+" for an addition, and "~" for a change.
// Sentences are wrapped to the given columns, unless that is zero.
func (r *Result) Lines(columns int) (lines []string) {
	say := func(lead, text string) { lines = append(lines, console.Fit(lead, text, columns)...) }
	for _, work := range r.Works {
		if work.Degraded != "" {
			say("!", "work "+work.Name+" is Degraded: "+work.Degraded)
		}
		if work.Waits != "" {
			say(" ", "work "+work.Name+" is Progressing: "+work.Waits)
		}
		for _, note := range work.Notes {
			say(" ", "work "+work.Name+": "+note)
		}
	}
	var unchecked []string
	for _, object := range r.Objects {
		if slices.ContainsFunc(r.Works, object.explainedBy) {
			object.Detail = ""
		}
		say(object.line())
		if object.Unchecked != "" && !slices.Contains(unchecked, object.Unchecked) {
			unchecked = append(unchecked, object.Unchecked)
		}
	}
	for _, why := range unchecked {
		say("  *", "not fully checked: "+why)
	}
	for _, object := range r.Objects {
		if len(object.Fields) > 0 {
			lines = append(lines, "", "  "+object.Name)
		}
		for _, field := range object.Fields {
			lines = append(lines, field.lines()...)
		}
	}
	if r.Cut {
		lines = append(lines, "", "  The result was too large and is cut; the counts are complete.")
	}
	for i, line := range lines {
		lines[i] = console.Plain(line)
	}
	return lines
}

// explainedBy reports whether the work's own line has the object's fault. That line names only the first few.
func (o Object) explainedBy(work Work) bool {
	message := work.Degraded + work.Waits
	return strings.Contains(message, o.Name+": "+o.Detail) || strings.Contains(message, o.Name+" "+o.Detail)
}

func (o Object) line() (lead, line string) {
	signs := map[Action]string{Refused: "!", Tied: "!", Deleted: "-", Recreated: "-", Created: "+", Hook: "+"}
	lead, line = fmt.Sprintf("%s %-9s", cmp.Or(signs[o.Action], "~"), o.Action), o.Name
	if o.Unchecked != "" {
		line += " *"
	}
	if o.Restarts {
		line += ", and its pods restart"
	}
	if o.Detail != "" {
		line += ": " + o.Detail
	}
	return lead, line
}

func (f Field) lines() []string {
	lines := []string{"    " + f.Path}
	for _, side := range [][2]string{{"-", f.Before}, {"+", f.After}} {
		for line := range strings.Lines(side[1]) {
			lines = append(lines, side[0]+"     "+strings.TrimSuffix(line, "\n"))
		}
	}
	return lines
}
