package hub_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
)

// BenchmarkRollout counts the hub's requests, from the API server's audit log, for a new revision on
// fleets of two sizes. The strategy has a soak and a deadline, which is the most that a cluster can cost.
func BenchmarkRollout(b *testing.B) {
	const budget = 2.5
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size, "-clusters"), func(b *testing.B) {
			RegisterTestingT(b)
			s := &scene{fleet: must(fleet.Start(b.Context(), fleet.Options{}))}
			defer func() { Expect(s.fleet.Stop()).To(Succeed()) }()
			s.user = hubUser(b.Context(), s.fleet.Hub.Cluster)
			s.begin()
			defer s.end()
			for i := range size {
				s.join(fmt.Sprint(i), "")
			}
			ctx, cancel := context.WithCancel(b.Context())
			defer cancel()
			go succeedEverywhere(ctx, workclient.NewForConfigOrDie(s.fleet.Hub.Config))
			complete := func() {
				Eventually(s.rolledOut, 10*time.Minute, 100*time.Millisecond).Should(HavePrefix("True Complete"))
			}
			s.place("p", "")
			s.deploy(progressive("maxConcurrency: 10%, minSuccessTime: 100ms, progressDeadline: 10m"), manifests("v"))
			complete()

			since, revisions := s.requests(), 0
			for b.Loop() {
				revisions++
				s.release(manifests(fmt.Sprint("v", revisions)))
				complete()
			}
			reads := slices.DeleteFunc(must(s.user.Requests())[since:], func(r fleet.Request) bool { return r.IsWrite() || r.Resource == "leases" })
			writes := float64(len(s.writes(since))) / float64(revisions*size)
			b.ReportMetric(writes, "writes/cluster")
			b.ReportMetric(float64(len(reads))/float64(revisions*size), "reads/cluster")
			Expect(writes).To(BeNumerically("<", budget))
		})
	}
}

// succeedEverywhere stands in for every cluster's agent.
func succeedEverywhere(ctx context.Context, client workclient.Interface) {
	for ctx.Err() == nil {
		events, err := client.WorkV1().ManifestWorks("").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if err != nil {
			continue
		}
		for event := range events.ResultChan() {
			w, ok := event.Object.(*workv1.ManifestWork)
			if !ok {
				break
			}
			if c := meta.FindStatusCondition(w.Status.Conditions, workv1.WorkApplied); c != nil && c.ObservedGeneration == w.Generation {
				continue
			}
			w.Status.Conditions = healthy.conditions(w)
			// A conflict has an event of its own. After any other error, a new watch brings every work again.
			if _, err := client.WorkV1().ManifestWorks(w.Namespace).UpdateStatus(ctx, w, metav1.UpdateOptions{}); err != nil && !apierrors.IsConflict(err) {
				break
			}
		}
		events.Stop()
	}
}
