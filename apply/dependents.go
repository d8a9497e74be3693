package apply

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// dependents keeps what a released object needs for as long as it exists: the claims and volumes of a workload that
// is left or may yet be, and what serves a webhook, without which the API server would refuse every request that it matches.
type dependents struct {
	*releaser
	// released and listed are nil until a webhook needs them.
	released, listed prune.Objects
	// unread is set if one of the candidates could not be read, so that any of them may be a server.
	unread bool
	// staying are the released objects that stay for good, with what they need.
	staying map[manifest.Key][]manifest.Key
}

func newDependents(r *releaser) *dependents {
	return &dependents{releaser: r, staying: map[manifest.Key][]manifest.Key{}}
}

// protectListed keeps a dropped Service that a webhook of the new revision still calls.
func (w *dependents) protectListed(ctx context.Context) {
	for _, t := range w.targets {
		if !prune.CallsServices(t.Key) {
			continue
		}
		if t.readFailed() {
			w.sequence.Serve(t.Key, prune.Wait, w.candidates())
		}
		if t.Live == nil {
			continue
		}
		for _, service := range prune.Services(t.Live) {
			if _, applied := w.pending.Items[service]; applied && w.byKey[service] == nil {
				w.sequence.Serve(t.Key, prune.Wait, w.serversOf(ctx, service))
			}
		}
	}
}

// protect ties the fate of what an object needs to its own, and reports whether the object must stay in the
// inventory for that. Live is nil if the object is gone or can't be read.
func (w *dependents) protect(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, fate prune.Fate) bool {
	unread := live == nil && fate.Action == prune.Wait && !fate.Idle
	switch {
	case unread && prune.CallsServices(key):
		w.sequence.Serve(key, prune.Wait, w.candidates())
	case unread, fate.Action == prune.Wait && unfinishedRecreation{w.pass}.recorded(key):
		// The object may yet be left, and which claims it mounts is known only once it is read or restored.
		w.sequence.Serve(key, prune.Wait, prune.PossibleStorage(key, maps.Keys(w.pending.Items)))
	case live == nil || fate.Action == prune.Delete:
	case prune.CallsServices(key):
		w.protectServers(ctx, key, live, fate.Action)
	case fate.Action == prune.Wait && !fate.Terminating:
		// The object may yet be left, and its storage with it.
		w.sequence.Serve(key, prune.Wait, prune.Storage(key, live))
	case fate.Action == prune.Leave || fate.Action == prune.Forget && prune.WasLeft(live.GetLabels()):
		w.staying[key] = prune.MountedClaims(key, live)
		w.sequence.Serve(key, prune.Leave, w.staying[key])
	}
	return len(w.staying[key]) > 0
}

func (w *dependents) protectServers(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, fate prune.Action) {
	var servers []manifest.Key
	for _, service := range prune.Services(live) {
		// A work that takes both the webhook and its Service answers for what is behind them.
		if !w.claimedByAnother(key) || !w.claimedByAnother(service) {
			servers = append(servers, w.serversOf(ctx, service)...)
		}
	}
	if fate != prune.Wait && fate != prune.Collect {
		w.staying[key] = servers
	}
	if w.unread {
		w.Requeue.Within(releaseRetry)
		fate = prune.Wait
	}
	w.sequence.Serve(key, fate, servers)
}

func (w *dependents) claimedByAnother(key manifest.Key) bool {
	own := w.pending.Saved.Spec.ManifestWorkName
	claimant, claimed := w.Claims.Claimant(key, own)
	return claimed && claimant != own
}

// candidates are all the objects of the inventory that could serve a webhook.
func (w *dependents) candidates() []manifest.Key {
	return slices.DeleteFunc(slices.Collect(maps.Keys(w.pending.Items)), func(key manifest.Key) bool { return !prune.MayServe(key) })
}

// forgetReleased takes an object that stays out of the inventory once what it needs is out too. Until then,
// each pass finds it there and protects that again.
func (w *dependents) forgetReleased() {
	for key, servers := range w.staying {
		pending := slices.ContainsFunc(servers, func(server manifest.Key) bool {
			_, listed := w.pending.Items[server]
			return listed && w.byKey[server] == nil
		})
		if !pending {
			w.pending.Forget(key)
		}
	}
}

func (w *dependents) serversOf(ctx context.Context, service manifest.Key) []manifest.Key {
	if w.released == nil {
		w.read(ctx)
	}
	if w.unread {
		return w.candidates()
	}
	return prune.Servers(service, w.released, w.listed)
}

func (w *dependents) read(ctx context.Context) {
	w.released, w.listed = prune.Objects{}, prune.Objects{}
	for _, key := range w.candidates() {
		if t := w.byKey[key]; t != nil {
			if t.Live != nil {
				w.listed[key] = t.Live
			}
			w.unread = w.unread || t.readFailed()
			continue
		}
		_, live, err := w.find(ctx, key)
		if live != nil {
			w.released[key] = live
		}
		w.unread = w.unread || err != nil
	}
}
