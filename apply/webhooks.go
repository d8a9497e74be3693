package apply

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/apply/prune"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// webhookServers keeps what serves a webhook for as long as the webhook exists. Without it, the API server
// would refuse every request that the webhook matches.
type webhookServers struct {
	*releaser
	// released and listed are nil until a webhook needs them.
	released, listed prune.Objects
	// unread is set if one of the released objects could not be read, so that any of them may be a server.
	unread bool
	// staying are the released webhooks that stay for good, with their servers.
	staying map[manifest.Key][]manifest.Key
}

func newWebhookServers(r *releaser) *webhookServers {
	return &webhookServers{releaser: r, staying: map[manifest.Key][]manifest.Key{}}
}

// protectListed keeps a dropped Service that a webhook of the new revision still calls.
func (w *webhookServers) protectListed(ctx context.Context) {
	for _, t := range w.targets {
		if !t.Key.IsWebhook() || t.Live == nil {
			continue
		}
		for _, service := range prune.Services(t.Live) {
			if _, applied := w.draft.Items[service]; applied && w.byKey[service] == nil {
				w.sequence.Serve(t.Key, prune.Wait, w.serversOf(ctx, service))
			}
		}
	}
}

// protect ties the servers of a released webhook that still exists to its fate. Live is nil if the webhook
// can't be read.
func (w *webhookServers) protect(ctx context.Context, key manifest.Key, live *unstructured.Unstructured, fate prune.Action) {
	if live == nil {
		w.sequence.Serve(key, prune.Wait, w.candidates())
		return
	}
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
		w.Again(releaseRetry)
		fate = prune.Wait
	}
	w.sequence.Serve(key, fate, servers)
}

func (w *webhookServers) claimedByAnother(key manifest.Key) bool {
	own := w.draft.Sheet.Spec.ManifestWorkName
	claimant, claimed := w.Claims.Claimant(key, own)
	return claimed && claimant != own
}

// candidates are all the objects of the inventory that could serve a webhook.
func (w *webhookServers) candidates() []manifest.Key {
	return slices.DeleteFunc(slices.Collect(maps.Keys(w.draft.Items)), func(key manifest.Key) bool { return !prune.MayServe(key) })
}

// forgetReleased takes a webhook that stays out of the inventory once its servers are out too. Until then,
// each pass finds it there and protects them again.
func (w *webhookServers) forgetReleased() {
	for key, servers := range w.staying {
		pending := slices.ContainsFunc(servers, func(server manifest.Key) bool {
			_, listed := w.draft.Items[server]
			return listed
		})
		if !pending {
			w.draft.Forget(key)
		}
	}
}

func (w *webhookServers) serversOf(ctx context.Context, service manifest.Key) []manifest.Key {
	if w.released == nil {
		w.read(ctx)
	}
	if w.unread {
		return w.candidates()
	}
	return prune.Servers(service, w.released, w.listed)
}

func (w *webhookServers) read(ctx context.Context) {
	w.released, w.listed = prune.Objects{}, prune.Objects{}
	for _, key := range w.candidates() {
		if t := w.byKey[key]; t != nil {
			if t.Live != nil {
				w.listed[key] = t.Live
			}
			continue
		}
		_, live, err := w.find(ctx, key)
		if live != nil {
			w.released[key] = live
		}
		w.unread = w.unread || err != nil
	}
}
