package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/internal/inventory/revisions"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// reboot starts both replicas without their hub, on a spoke that has drifted, while the hub's works change.
type reboot struct {
	*rig
	releases *releases
	// settle returns once the spoke has what the hub says, and await once the checks hold.
	settle func()
	await  func(...func(Gomega))
}

func (r reboot) fault() fault { return fault{"start without the hub", r.run} }

func (r reboot) run(change func()) {
	w := r.releases.world
	r.settle()
	r.await(r.expectStored)
	r.links["hub"].Fail(http.StatusServiceUnavailable)
	for _, agent := range r.agents {
		agent.Kill()
	}
	before := r.contents(Default)
	for _, a := range w.apps {
		cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: a.name}}
		Expect(w.spoke.Patch(r.ctx, cm, merging(`{"data":{"banner":"drifted"}}`))).To(Succeed())
	}
	Expect(w.spoke.Delete(r.ctx, r.releases.object())).To(Succeed())

	var offline atomic.Bool
	offline.Store(true)
	r.links["spoke"].Intercept(func(call *fleet.Call) {
		// The store may tidy its own Secrets.
		if offline.Load() && call.Verb == "delete" && call.Namespace != corev1.NamespaceDefault {
			r.releases.witness.note("without its hub, the agent deleted %s %s/%s", call.Resource, call.Namespace, call.Name)
		}
		call.Pass()
	})
	for _, agent := range r.agents {
		Expect(agent.Restart()).To(Succeed())
	}
	r.busy(change)
	r.await(func(g Gomega) { g.Expect(r.contents(g)).To(Equal(before)) })
	offline.Store(false)
	r.links["hub"].Pass()
}

// contents has the data of the apps' and the guarded work's ConfigMaps.
func (r reboot) contents(g Gomega) map[string]string {
	contents := map[string]string{}
	for _, namespace := range []string{namespace, guarded} {
		var configMaps corev1.ConfigMapList
		g.Expect(r.releases.spoke.List(r.ctx, &configMaps, client.InNamespace(namespace))).To(Succeed())
		for _, cm := range configMaps.Items {
			contents[cm.Name] = fmt.Sprint(cm.Data)
		}
	}
	return contents
}

// expectStored checks that the store, which is written in the background, has each app's ConfigMap as the spoke does.
func (r reboot) expectStored(g Gomega) {
	store := must.Get(revisions.New(revisions.Config{Spoke: r.fleet.Spokes[0].Config, Namespace: corev1.NamespaceDefault, Log: logr.Discard(), Changed: func(string) {}}))
	var applied workv1.AppliedManifestWorkList
	g.Expect(r.releases.spoke.List(r.ctx, &applied)).To(Succeed())
	for _, owner := range applied.Items {
		live := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: owner.Spec.ManifestWorkName}}
		if live.Name == guarded {
			live.Namespace = guarded
		}
		if err := r.releases.spoke.Get(r.ctx, client.ObjectKeyFromObject(live), live); apierrors.IsNotFound(err) {
			continue
		}
		var stored []map[string]string
		for _, read := range []func(context.Context, types.UID) (*revisions.Revision, error){store.Applied, store.Healthy} {
			revision, err := read(r.ctx, owner.UID)
			g.Expect(err).NotTo(HaveOccurred())
			for i := 0; revision != nil && i < len(revision.Objects); i++ {
				var cm corev1.ConfigMap
				g.Expect(json.Unmarshal(revision.Objects[i].Manifest, &cm)).To(Succeed())
				stored = append(stored, cm.Data)
			}
		}
		g.Expect(stored).To(ContainElement(live.Data), live.Name)
	}
}
