package window_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/window"
	"github.com/bespoke-agent/bespoke/test/property"
)

func TestMain(m *testing.M) { property.Main(m) }

func TestNext(t *testing.T) {
	const open, berlin, newYork = "open", "Europe/Berlin", "America/New_York"
	for _, c := range []struct{ name, schedule, duration, zone, now, want string }{
		{"before", "0 2 * * 6", "4h", berlin, "2027-01-02T01:59:59+01:00", "2027-01-02T02:00:00+01:00"},
		{"at its start", "0 2 * * 6", "4h", berlin, "2027-01-02T02:00:00+01:00", open},
		{"in its last second", "0 2 * * 6", "4h", berlin, "2027-01-02T05:59:59+01:00", open},
		{"at its end", "0 2 * * 6", "4h", berlin, "2027-01-02T06:00:00+01:00", "2027-01-09T02:00:00+01:00"},
		{"past midnight", "0 22 * * fri", "6h", "", "2027-01-02T03:00:00Z", open},
		{"past midnight on another day", "0 22 * * fri", "6h", "", "2027-01-03T03:00:00Z", "2027-01-08T22:00:00Z"},
		{"on the zone's own day", "0 1 * * 6", "1h", "Asia/Tokyo", "2027-01-01T16:30:00Z", open},
		{"longer than its period", "@daily", "25h", "", "2027-01-02T23:59:00Z", open},
		{"on a leap day", "0 0 29 2 *", "1h", "", "2027-01-01T00:00:00Z", "2028-02-29T00:00:00Z"},
		{"at an hour that is skipped", "30 2 * * 0", "1h", berlin, "2027-03-28T00:00:00+01:00", "2027-03-28T03:30:00+02:00"},
		{"at an hour that is skipped, in the west", "30 2 * * 0", "1h", newYork, "2027-03-14T00:00:00-05:00", "2027-03-14T03:30:00-04:00"},
		{"across the skipped hour", "0 1 * * 0", "2h", berlin, "2027-03-28T03:59:00+02:00", open},
		{"after the skipped hour", "0 4 * * 0", "1h", berlin, "2027-03-28T00:00:00+01:00", "2027-03-28T04:00:00+02:00"},
		{"at an hour that comes twice", "0 2 * * 0", "30m", berlin, "2027-10-31T00:00:00+02:00", "2027-10-31T02:00:00+02:00"},
		{"when that hour comes again", "0 2 * * 0", "30m", berlin, "2027-10-31T02:10:00+01:00", "2027-11-07T02:00:00+01:00"},
		{"across the repeated hour", "0 1 * * 0", "3h", berlin, "2027-10-31T03:00:00+01:00", "2027-11-07T01:00:00+01:00"},
		{"at a midnight that is skipped", "0 0 * * 0", "2h", "America/Santiago", "2027-09-04T12:00:00-04:00", "2027-09-05T01:00:00-03:00"},
	} {
		g := NewWithT(t)
		windows, err := window.Parse([]v1alpha1.Window{{Schedule: c.schedule, Duration: c.duration, TimeZone: c.zone}})
		g.Expect(err).NotTo(HaveOccurred())
		now, err := time.Parse(time.RFC3339, c.now)
		g.Expect(err).NotTo(HaveOccurred())
		opens, isOpen := windows.Next(now)
		got := opens.Format(time.RFC3339)
		if isOpen {
			got = open
		}
		g.Expect(got).To(Equal(c.want), c.name)
	}
}

func TestBadWindows(t *testing.T) {
	for want, spec := range map[string]v1alpha1.Window{
		`schedule is ""`:              {Duration: "1h"},
		"expected exactly 5 fields":   {Schedule: "0 0 2 * * 6", Duration: "1h"},
		"above maximum":               {Schedule: "0 25 * * *", Duration: "1h"},
		"that day never comes":        {Schedule: "0 0 30 2 *", Duration: "1h"},
		"give the zone in timeZone":   {Schedule: "CRON_TZ=UTC", Duration: "1h"},
		"@every has no fixed start":   {Schedule: "@every 1h", Duration: "1h"},
		`duration is ""`:              {Schedule: "@daily"},
		`duration is "4"`:             {Schedule: "@daily", Duration: "4"},
		`duration is "-1h"`:           {Schedule: "@daily", Duration: "-1h"},
		`timeZone is "Europe/Berln"`:  {Schedule: "@daily", Duration: "1h", TimeZone: "Europe/Berln"},
		`timeZone is "Local"`:         {Schedule: "@daily", Duration: "1h", TimeZone: "Local"},
		`timeZone is "../etc/passwd"`: {Schedule: "@daily", Duration: "1h", TimeZone: "../etc/passwd"},
	} {
		_, err := window.Parse([]v1alpha1.Window{{Schedule: "@daily", Duration: "1h"}, spec})
		NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("spec.windows[1]."), ContainSubstring(want))))
	}
}

func TestWindowsOpenWhenTheySayAndNotBefore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		windows, err := window.Parse(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) v1alpha1.Window {
			return v1alpha1.Window{
				Schedule: rapid.SampledFrom([]string{"0 2 * * *", "*/20 1-3 * * *", "45 23 * * 6", "10,50 2,3 * * 0"}).Draw(t, "schedule"),
				Duration: rapid.SampledFrom([]string{"1m", "15m", "3h"}).Draw(t, "duration"),
				TimeZone: rapid.SampledFrom([]string{"Europe/Berlin", "Europe/London", "Australia/Lord_Howe"}).Draw(t, "zone"),
			}
		}), 1, 3).Draw(t, "windows"))
		if err != nil {
			t.Fatal(err)
		}
		change := rapid.SampledFrom([]time.Time{
			time.Date(2027, 3, 28, 1, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 1, 0, 0, 0, time.UTC), time.Date(2027, 10, 2, 15, 30, 0, 0, time.UTC),
		}).Draw(t, "change")
		now := change.Add(time.Duration(rapid.IntRange(-300, 300).Draw(t, "minutes")) * time.Minute)
		opens, open := windows.Next(now)
		if open {
			return
		}
		later := now.Add(time.Duration(rapid.Int64Range(0, int64(opens.Sub(now))-1).Draw(t, "later")))
		if again, early := windows.Next(later); early || !again.Equal(opens) {
			t.Fatalf("at %s the next opens at %s, but at %s it opens at %s", now, opens, later, again)
		}
		if _, open := windows.Next(opens); !open {
			t.Fatalf("at %s the next opens at %s, but none is open then", now, opens)
		}
	})
}
