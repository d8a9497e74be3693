package render

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// ReadSettings reads a work's settings. With an error, a malformed setting is zero and the others are valid.
func ReadSettings(work *workv1.ManifestWork) (Settings, error) {
	tier, tierErr := setting(work, v1alpha1.TierKey, v1alpha1.DefaultTier, "an integer from 1", parseTier)
	requires, requiresErr := setting(work, v1alpha1.RequiresKey, nil, "OverrideSet names separated by commas", parseNames)
	deadline, deadlineErr := setting(work, v1alpha1.ProgressDeadlineKey, v1alpha1.DefaultProgressDeadline,
		"a positive duration such as 10m", parseDeadline)
	return Settings{Tier: tier, Requires: requires, ProgressDeadline: deadline}, cmp.Or(tierErr, requiresErr, deadlineErr)
}

func setting[T any](work *workv1.ManifestWork, key string, unset T, wanted string, parse func(string) (T, bool)) (T, error) {
	where := "label"
	text, found := work.Labels[key]
	if !found {
		where = "annotation"
		text, found = work.Annotations[key]
		if !found {
			return unset, nil
		}
	}
	value, ok := parse(strings.TrimSpace(text))
	if !ok {
		var zero T
		return zero, fmt.Errorf("%s %s is %.100q, but must be %s", where, key, text, wanted)
	}
	return value, nil
}

func parseTier(text string) (int, bool) {
	tier, err := strconv.Atoi(text)
	return tier, err == nil && tier >= 1
}

func parseNames(text string) ([]string, bool) {
	if text == "" {
		return nil, true
	}
	names := strings.Split(text, ",")
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
		if !validName(names[i]) {
			return nil, false
		}
	}
	slices.Sort(names)
	return slices.Compact(names), true
}

func parseDeadline(text string) (time.Duration, bool) {
	deadline, err := time.ParseDuration(text)
	return deadline, err == nil && deadline > 0
}
