package revisions

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/bespoke-agent/bespoke/test/property"
)

func TestMain(m *testing.M) { property.Main(m) }

// The file is a revision as the first release with a store wrote it. It must never change.
func TestFormat1OpensWhole(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("testdata/format1.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	g.Expect(writer.Write(text)).To(Equal(len(text)))
	g.Expect(writer.Close()).To(Succeed())

	revision, err := decode(zipped.Bytes())
	g.Expect(err).NotTo(HaveOccurred())
	encoded, err := new(encoder).encode(revision)
	g.Expect(err).NotTo(HaveOccurred())
	revision, err = decode(encoded)
	g.Expect(err).NotTo(HaveOccurred())
	lines := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	g.Expect(json.Marshal(revision)).To(MatchJSON(lines[0]))
	g.Expect(revision.Objects).To(HaveLen(len(lines) - 1))
	for i, object := range revision.Objects {
		g.Expect(json.Marshal(object)).To(MatchJSON(lines[i+1]))
	}
	for size := range encoded {
		_, err := decode(encoded[:size])
		g.Expect(err).To(HaveOccurred(), "cut to %d bytes", size)
	}
}

// However the writer lags behind the passes, the slots end with the last applied and the last healthy revision.
func TestSlotsKeepTheLastAppliedAndTheLastHealthy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var stored slots
		var waiting backlog
		var applied, healthy string
		for range rapid.IntRange(1, 30).Draw(t, "passes") {
			entry := &Entry{ID: fmt.Sprint(rapid.IntRange(1, 4).Draw(t, "revision")), Healthy: rapid.Bool().Draw(t, "healthy")}
			if applied = entry.ID; entry.Healthy {
				healthy = entry.ID
			}
			if waiting.add(entry); len(waiting.entries) > 2 {
				t.Fatalf("%d revisions wait in memory", len(waiting.entries))
			}
			if rapid.Bool().Draw(t, "lags") {
				continue
			}
			for _, due := range waiting.entries {
				index, next, _ := stored.place(due.ID, due.Healthy)
				stored.slot[index] = next
			}
			waiting.entries = nil
			for want, onlyHealthy := range map[*string]bool{&applied: false, &healthy: true} {
				index, found := stored.latest(onlyHealthy)
				if found != (*want != "") || found && stored.slot[index].id != *want {
					t.Fatalf("the slots are %+v, but applied is %q and healthy %q", stored.slot, applied, healthy)
				}
			}
		}
	})
}
