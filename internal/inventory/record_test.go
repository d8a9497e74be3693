package inventory

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/validation"

	"github.com/bespoke-agent/bespoke/health"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Users' clusters hold records in this form. It must open whole in every later release.
func TestFormatOneOpensWhole(t *testing.T) {
	g := NewWithT(t)
	web, space, run := manifest.Key{Group: "apps", Resource: "deployments", Namespace: "shop", Name: "web-blue"},
		manifest.Key{Resource: "namespaces", Name: "shop"}, manifest.Key{Group: "batch", Resource: "jobs", Namespace: "shop", Name: "run"}
	const text = `{"format":1,"work":"CCCCCCCC","tier":10,"sets":[{"carrier":"fleet","name":"mirror"},{"name":"sale"}],
		"health":{"revision":"3-abc","began":5,"earliest":6,"succeeded":true,"restarted":7,"records":"AAAA"},"braked":true,"notes":[
		{"standing":"coexists","strategy":"ServerSideApply","manager":"work-agent-a","orphan":true,"growing":true,"carriers":["fleet"],"objects":"CpfU3fXa:AAAAAAAA::DDDDDDDD"},
		{"dropped":9,"moreOrphans":true,"orphans":[{"group":"batch","resource":"jobs","name":"run","namespace":"shop"}],"objects":"m4wDtQzg"},
		{"standing":"holds","job":{"started":true,"outcome":"Failed","reason":"BackoffLimitExceeded"},"objects":"KfM_mlNt::0123456789 BBBBBBBB::0123456789"}]}`
	finished := &ObjectState{Standing: Wins, Content: "0123456789", Job: Job{Started: true, Outcome: "Failed", Reason: "BackoffLimitExceeded"}}
	want := Record{
		Work: "CCCCCCCC", Tier: 10, Sets: []Set{{Carrier: "fleet", Name: "mirror"}, {Name: "sale"}}, EvictionStopped: true,
		Health: Health{Revision: "3-abc", Began: 5, Earliest: 6, Succeeded: true, Restarted: 7, Records: "AAAA"},
		Objects: map[ID]*ObjectState{
			IDOf(web):   {Standing: "coexists", Strategy: "ServerSideApply", Manager: "work-agent-a", Orphan: true, Source: "AAAAAAAA", Accepted: "DDDDDDDD", Growing: true, Carriers: []string{"fleet"}},
			IDOf(space): {Dropped: 9, MoreOrphans: true, Orphans: []manifest.Key{run}},
			IDOf(run):   finished, "BBBBBBBB": finished,
		},
	}
	g.Expect(decodeRecord(text)).To(Equal(want))
	again, err := want.encode()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(decodeRecord(again)).To(Equal(want))
}

func TestARestoreIsRememberedUntilTheNextChange(t *testing.T) {
	var record Record
	var restored []bool
	for _, generation := range []int64{1, 5, 5, 3, 3, 1, 2} {
		record.observe(generation)
		text, err := record.encode()
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		record, _ = decodeRecord(text)
		restored = append(restored, record.Restored)
	}
	NewWithT(t).Expect(restored).To(Equal([]bool{false, false, false, true, true, true, false}))
}

func TestTheLargestWorksFitAnAnnotation(t *testing.T) {
	const healthRecords = 40 << 10
	long := strings.Repeat("x", 180)
	for name, stateOf := range map[string]func(i int) ObjectState{
		"failed Jobs": func(i int) ObjectState {
			return ObjectState{Standing: Wins, Carriers: []string{long}, Content: fmt.Sprintf("%010d", i), Job: Job{Started: true, Outcome: "Failed", Reason: "BackoffLimitExceeded"}}
		},
		"node pools": func(i int) ObjectState {
			return ObjectState{
				Standing: Wins, Strategy: "ServerSideApply", Manager: "work-agent-" + long[:100], Carriers: []string{long},
				Source: IDOf(manifest.Key{Name: fmt.Sprint(i / 2)}), Growing: i%2 == 0,
			}
		},
	} {
		record := Record{Objects: map[ID]*ObjectState{}, Health: Health{Records: strings.Repeat("A", healthRecords)}}
		for i := range 2000 {
			record.Objects[IDOf(manifest.Key{Name: fmt.Sprint(long, i)})] = new(stateOf(i))
		}
		text, err := record.encode()
		g := NewWithT(t)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(len(text)).To(BeNumerically("<", validation.TotalAnnotationSizeLimitB), name)
		g.Expect(decodeRecord(text)).To(Equal(record))
	}
}

// Anyone who may annotate an AppliedManifestWork can write its record.
func FuzzRecord(f *testing.F) {
	f.Add(`{"format":1,"tier":10,"notes":[{"standing":"holds","objects":"a:b:c:d e"},{"recreation":{"uid":"u","replicas":2},"objects":"f"}]}`)
	f.Add(`{"format":1,"notes":[{"objects":":"}]}`)
	f.Add(`{"format":1,"sets":[{"name":"sale"}],"health":{"revision":"1","began":5,"records":"AAAAAAAAAAAAAAAA"},"predecessors":["u"]}`)
	f.Add(`{"format":2}`)
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		record, err := decodeRecord(text)
		if err != nil {
			return
		}
		memory := health.Memory(record.Health)
		verdict := health.New(health.Options{}).Work(health.Input{Memory: memory, Now: time.Unix(1e9, 0)})
		g.Expect(verdict.Status.Conditions).NotTo(BeEmpty())

		// A record that changed each time it was read would be written for ever.
		first, err := record.encode()
		g.Expect(err).NotTo(HaveOccurred())
		record, err = decodeRecord(first)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(record.encode()).To(Equal(first))
	})
}
