package faults_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/scheme"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// history follows the etcd that the hub and the spoke share. Unlike informers, it has the writes of all kinds and
// both clusters in one order, and misses none while an API server restarts.
type history struct {
	witness    *witness
	hub, spoke string

	mu        sync.Mutex
	followers []func(write)
}

// write is one change to a stored object.
type write struct {
	// path is the object's key within its cluster, such as jobs/shop/migrate.
	path                    string
	onHub, created, deleted bool
	// value is the object as it is stored, or for a deletion as it last was.
	value []byte
}

// etcdEvent is an event as etcd's JSON gateway sends it.
type etcdEvent struct {
	Type     string    `json:"type"`
	Entry    etcdEntry `json:"kv"`
	Previous etcdEntry `json:"prev_kv"`
}

type etcdEntry struct {
	Key     []byte `json:"key"`
	Value   []byte `json:"value"`
	Version int64  `json:"version,string"`
}

type etcdReply struct {
	Result struct {
		Created  bool        `json:"created"`
		Canceled bool        `json:"canceled"`
		Events   []etcdEvent `json:"events"`
	} `json:"result"`
}

// newHistory returns once no later write can be missed.
func newHistory(ctx context.Context, f *fleet.Fleet, witness *witness) *history {
	ctx, cancel := context.WithCancel(ctx)
	DeferCleanup(cancel)
	url, hub := f.Hub.Storage()
	_, spoke := f.Spokes[0].Storage()
	h := &history{witness: witness, hub: hub + "/", spoke: spoke + "/"}
	// The range from a zero byte to a zero byte has every key.
	const everything = `{"create_request": {"key": "AA==", "range_end": "AA==", "prev_kv": true}}`
	request := must.Get(http.NewRequestWithContext(ctx, http.MethodPost, url+"/v3/watch", strings.NewReader(everything)))
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // it is closed when the spec ends
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { _ = response.Body.Close() })
	replies := json.NewDecoder(response.Body)
	var first etcdReply
	Expect(replies.Decode(&first)).To(Succeed())
	Expect(first.Result.Created).To(BeTrue())
	go h.read(replies)
	return h
}

func (h *history) read(replies *json.Decoder) {
	defer GinkgoRecover()
	for {
		var reply etcdReply
		if err := replies.Decode(&reply); err != nil || reply.Result.Canceled {
			h.witness.note("the watch on etcd has ended: %v", err)
			return
		}
		for _, event := range reply.Result.Events {
			h.publish(event)
		}
	}
}

func (h *history) publish(event etcdEvent) {
	w := write{created: event.Entry.Version == 1, deleted: event.Type == "DELETE", value: event.Entry.Value}
	if w.deleted {
		w.value = event.Previous.Value
	}
	w.path, w.onHub = strings.CutPrefix(string(event.Entry.Key), h.hub)
	w.path = strings.TrimPrefix(w.path, h.spoke)
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, see := range h.followers {
		see(w)
	}
}

func (h *history) follow(see func(write)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.followers = append(h.followers, see)
}

// work returns the ManifestWork that was written, if it is one whose name has the prefix, and otherwise nil.
func (w write) work(prefix string) *workv1.ManifestWork {
	if !w.onHub || !strings.HasPrefix(w.path, workv1.GroupName+"/manifestworks/"+cluster+"/"+prefix) {
		return nil
	}
	work := &workv1.ManifestWork{}
	Expect(json.Unmarshal(w.value, work)).To(Succeed())
	return work
}

// appliedWork returns the AppliedManifestWork that was written, if its work's name has the prefix, and otherwise nil.
func (w write) appliedWork(prefix string) *workv1.AppliedManifestWork {
	if w.onHub || !strings.HasPrefix(w.path, workv1.GroupName+"/appliedmanifestworks/") || !strings.Contains(w.path, "-"+prefix) {
		return nil
	}
	applied := &workv1.AppliedManifestWork{}
	Expect(json.Unmarshal(w.value, applied)).To(Succeed())
	return applied
}

// object returns the spoke's object that was written, if it is in the namespace and of one of the built-in resources, and otherwise nil.
func (w write) object(namespace string, resources ...string) client.Object {
	for _, resource := range resources {
		if !w.onHub && strings.HasPrefix(w.path, resource+"/"+namespace+"/") {
			object, _, err := scheme.Codecs.UniversalDeserializer().Decode(w.value, nil, nil)
			Expect(err).NotTo(HaveOccurred())
			return object.(client.Object)
		}
	}
	return nil
}

func (w write) mentions(text string) bool {
	return strings.Contains(w.path, text) || bytes.Contains(w.value, []byte(text))
}
