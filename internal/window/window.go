// Package window tells when a work's maintenance windows are open.
package window

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	// The image has no time zones.
	_ "time/tzdata"

	"github.com/robfig/cron/v3"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

const (
	maxWindows               = 32
	maxScheduleLength        = 256
	minDuration, maxDuration = time.Minute, 366 * 24 * time.Hour
	// clockChange is more than clocks are ever put forward or back by.
	clockChange = 3 * time.Hour
)

// Windows are parsed windows.
type Windows []window

type window struct {
	// schedule gives the times on the wall clock, as if that were UTC. In the zone itself, the library would skip
	// a start on the night that lacks its hour.
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
}

// Parse checks a policy's windows.
func Parse(specs []v1alpha1.Window) (windows Windows, err error) {
	if len(specs) > maxWindows {
		return nil, fmt.Errorf("spec.windows passes the limit of %d", maxWindows)
	}
	for i, spec := range specs {
		w, err := parse(spec)
		if err != nil {
			return nil, fmt.Errorf("spec.windows[%d].%w", i, err)
		}
		windows = append(windows, w)
	}
	return windows, nil
}

func parse(spec v1alpha1.Window) (w window, err error) {
	schedule := strings.TrimSpace(spec.Schedule)
	switch {
	case len(schedule) > maxScheduleLength:
		err = errors.New("it is too long")
	case strings.Contains(schedule, "TZ="):
		err = errors.New("give the zone in timeZone")
	case strings.HasPrefix(schedule, "@every"):
		err = errors.New("@every has no fixed start")
	default:
		w.schedule, err = cron.ParseStandard("TZ=UTC " + schedule)
	}
	// Within the five years that the library searches from here, there is a leap day.
	if err == nil && w.schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		err = errors.New("that day never comes")
	}
	if err != nil {
		return w, fmt.Errorf(`schedule is %.100q, but must be a cron schedule such as "0 2 * * 6": %.200s`, spec.Schedule, err.Error())
	}
	if w.duration, err = time.ParseDuration(spec.Duration); err != nil || w.duration < minDuration || w.duration > maxDuration {
		return w, fmt.Errorf("duration is %.100q, but must be one such as 4h, from a minute to a year", spec.Duration)
	}
	if w.zone, err = time.LoadLocation(cmp.Or(spec.TimeZone, "UTC")); err != nil || w.zone == time.Local {
		return w, fmt.Errorf("timeZone is %.100q, but must be a zone such as Europe/Berlin", spec.TimeZone)
	}
	return w, nil
}

// Next returns when the next window opens, in that window's zone, or reports that one is open. Without windows, one always is.
func (windows Windows) Next(now time.Time) (opens time.Time, open bool) {
	for _, w := range windows {
		start := w.firstStartAfter(now.Add(-w.duration))
		if !start.IsZero() && (opens.IsZero() || start.Before(opens)) {
			opens = start
		}
	}
	if len(windows) == 0 || !opens.IsZero() && !opens.After(now) {
		return time.Time{}, true
	}
	return opens, false
}

func (w window) firstStartAfter(moment time.Time) (first time.Time) {
	// Around a change of the clocks, a later time on the wall can be an earlier start.
	wall := w.schedule.Next(w.wallClock(moment).Add(-clockChange))
	for ; !wall.IsZero() && (first.IsZero() || wall.Before(w.wallClock(first).Add(clockChange))); wall = w.schedule.Next(wall) {
		if start := w.instant(wall); start.After(moment) && (first.IsZero() || start.Before(first)) {
			first = start
		}
	}
	return first
}

func (w window) wallClock(moment time.Time) time.Time {
	_, offset := moment.In(w.zone).Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// instant returns when the wall clock shows a time: the first time if it shows it twice, and if it skips it, when it
// would have without the change.
func (w window) instant(wall time.Time) time.Time {
	byOffsetAt := func(moment time.Time) time.Time { return wall.Add(moment.Sub(w.wallClock(moment))).In(w.zone) }
	before, after := byOffsetAt(wall.Add(-24*time.Hour)), byOffsetAt(wall.Add(24*time.Hour))
	if !w.wallClock(before).Equal(wall) && w.wallClock(after).Equal(wall) {
		return after
	}
	return before
}
