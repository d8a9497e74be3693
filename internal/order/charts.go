package order

import (
	"slices"
	"strings"

	"github.com/bespoke-agent/bespoke/internal/render"
)

// NewCharts follows the installation of charts that were added to an installed work. They get install hooks, while the
// rest of the work gets upgrade hooks. It is stored.
type NewCharts struct {
	// NotInstalled and PastPreInstall name their Bundles, joined by slashes, by how far each had come when the sequence began.
	NotInstalled, PastPreInstall string
	// Reached is how far the sequence has come since.
	Reached Installed
}

func bundlesIn(names string) []string {
	return strings.FieldsFunc(names, func(r rune) bool { return r == '/' })
}

// AwaitsPreInstall reports whether a Bundle's chart has yet to get through its pre-install hooks.
func (s State) AwaitsPreInstall(bundle string) bool {
	return s.Installed == NotInstalled || s.NewCharts.Reached == NotInstalled && slices.Contains(bundlesIn(s.NewCharts.NotInstalled), bundle)
}

// next returns what a sequence begins with that supersedes this one, and adds these Bundles' charts.
func (c NewCharts) next(added []string) NewCharts {
	notInstalled, pastPreInstall := bundlesIn(c.NotInstalled), bundlesIn(c.PastPreInstall)
	switch c.Reached {
	case NotInstalled:
	case PastPreInstall:
		notInstalled, pastPreInstall = nil, append(pastPreInstall, notInstalled...)
	case PastPostInstall:
		notInstalled, pastPreInstall = nil, nil
	}
	join := func(names []string) string {
		return strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "/")
	}
	return NewCharts{NotInstalled: join(append(notInstalled, added...)), PastPreInstall: join(pastPreInstall)}
}

// installedBefore returns how far the installation that an object belongs to had come when the sequence began.
func (s State) installedBefore(object *render.Object) Installed {
	switch {
	case object.Marks == nil:
	case slices.Contains(bundlesIn(s.NewCharts.NotInstalled), object.Reference.Name):
		return NotInstalled
	case slices.Contains(bundlesIn(s.NewCharts.PastPreInstall), object.Reference.Name):
		return min(s.From, PastPreInstall)
	}
	return s.From
}
