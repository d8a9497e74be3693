package plugin

import (
	"context"
	"fmt"
	"slices"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/util/workqueue"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/plugin/source"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// parallelReviews bounds the access reviews in flight.
const parallelReviews = 16

// The notes on OverrideSets that may have no effect. Each takes the sets' names.
const (
	chartFix = "add the cluster to `clusters` in the values of the bespoke-hub chart"
	joinFix  = "run `kubectl bespoke join` for the cluster again"

	refusedToOCM    = "these OverrideSets may not reach their clusters: %s. The hub lets the cluster's OCM group list ManifestWorks, but not OverrideSets; " + chartFix
	refusedToJoined = "these OverrideSets may not reach their clusters: %s. The hub lets the cluster's service account list ManifestWorks, but not OverrideSets; " + joinFix
	unreported      = "no agent has reported on these OverrideSets as they are now: %s. If the cluster runs Bespoke and is online, it may lack the right to list them; " +
		chartFix + " or, on a standalone hub, " + joinFix
)

// setsForbidden is the note for a result that may lack the hub's OverrideSets.
const setsForbidden = "you may not list OverrideSets on the hub, so any that it has are left out; " +
	"the right to list them in one cluster's namespace is enough for that cluster alone"

// setNotes returns the notes on OverrideSets for a command that renders works.
func (in *input) setNotes(ctx context.Context, hub, change *source.Fleet) []string {
	notes := in.unreadSets(ctx, hub, change, in.inScope)
	if hub.SetsForbidden {
		notes = append(notes, setsForbidden)
	}
	return notes
}

// unreadSets returns notes on the OverrideSets, on the hub or in the change, that their clusters may not be reading.
// It looks only at the clusters for which wanted is true.
func (in *input) unreadSets(ctx context.Context, hub, change *source.Fleet, wanted func(cluster string) bool) (notes []string) {
	if !hub.Online {
		return nil
	}
	all := slices.DeleteFunc(hub.With(change).Sets.Sorted(), func(set *unstructured.Unstructured) bool {
		return set.GetNamespace() == "" || !wanted(set.GetNamespace())
	})
	namespaces := sets.New[string]()
	for _, set := range all {
		namespaces.Insert(set.GetNamespace())
	}
	refusals := in.refusals(ctx, namespaces.UnsortedList())
	names := map[string][]string{}
	for _, set := range all {
		name := source.Name(set)
		if note := refusals[name.Namespace]; note != "" {
			names[note] = append(names[note], name.String())
		} else if stored := hub.Sets[name]; stored != nil && !reported(stored) {
			names[unreported] = append(names[unreported], name.String())
		}
	}
	for _, note := range []string{refusedToOCM, refusedToJoined, unreported} {
		if len(names[note]) > 0 {
			notes = append(notes, fmt.Sprintf(note, source.Abridge(names[note])))
		}
	}
	return notes
}

// inScope reports whether --cluster, if it is given, names the cluster.
func (in *input) inScope(cluster string) bool { return in.cluster == "" || in.cluster == cluster }

// reported tells whether an agent has written the set's status for its present generation.
func reported(set *unstructured.Unstructured) bool {
	return slices.ContainsFunc(document.Objects(set.Object, "status", "conditions"), func(c document.Fields) bool {
		return c["type"] == v1alpha1.ConditionReady && c["observedGeneration"] == set.GetGeneration()
	})
}

// refusals returns the result of refusal for each cluster.
func (in *input) refusals(ctx context.Context, clusters []string) map[string]string {
	config, err := in.hubConfig()
	if err != nil {
		return nil
	}
	client, err := authorizationclient.NewForConfig(config)
	if err != nil {
		return nil
	}
	var mu sync.Mutex
	notes := map[string]string{}
	workqueue.ParallelizeUntil(ctx, parallelReviews, len(clusters), func(i int) {
		note := refusal(ctx, client, clusters[i])
		mu.Lock()
		defer mu.Unlock()
		notes[clusters[i]] = note
	})
	return notes
}

// agentIdentity is one way in which a hub may know a cluster's agent.
type agentIdentity struct {
	user   string
	groups []string
	// note is for the case that the hub refuses it OverrideSets.
	note string
}

// agentIdentities are those that OCM's registration gives by certificate and by AWS IAM, and the one that join gives.
// OCM's user names can't be known, and its bindings name only groups.
func agentIdentities(cluster string) []agentIdentity {
	const ocm, everyone = "system:open-cluster-management:", "system:authenticated"
	return []agentIdentity{
		{groups: []string{ocm + cluster, ocm + "managed-clusters", everyone}, note: refusedToOCM},
		{groups: []string{"open-cluster-management:" + cluster, everyone}, note: refusedToOCM},
		{
			user:   serviceaccount.MakeUsername(cluster, identity),
			groups: append(serviceaccount.MakeGroupNames(cluster), everyone), note: refusedToJoined,
		},
	}
}

// refusal returns a note if the hub lets one of an agent's usual identities list the cluster's works, and none of those
// its sets. Otherwise it returns "", also if the user may not ask.
func refusal(ctx context.Context, client authorizationclient.AuthorizationV1Interface, cluster string) (note string) {
	mayList := func(agent agentIdentity, group, resource string) (bool, error) {
		review, err := client.LocalSubjectAccessReviews(cluster).Create(ctx, &authorizationv1.LocalSubjectAccessReview{
			ObjectMeta: metav1.ObjectMeta{Namespace: cluster},
			Spec: authorizationv1.SubjectAccessReviewSpec{User: agent.user, Groups: agent.groups, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Namespace: cluster, Verb: "list", Group: group, Resource: resource,
			}},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	for _, agent := range agentIdentities(cluster) {
		inUse, err := mayList(agent, workv1.GroupName, "manifestworks")
		if err != nil {
			return ""
		}
		if !inUse {
			continue
		}
		allowed, err := mayList(agent, v1alpha1.GroupName, "overridesets")
		if allowed || err != nil {
			return ""
		}
		note = agent.note
	}
	return note
}
