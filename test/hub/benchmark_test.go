package hub_test

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	workclient "open-cluster-management.io/api/client/work/clientset/versioned"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/internal/daemon"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// leasePeriod is a third of the default, so that the idle hub sees every lease renewed.
const leasePeriod = 20 * time.Second

// BenchmarkRollout runs bin/hub on fleets of two sizes, whose simulated agents renew their leases. It measures a new
// revision, and counts the hub's requests from the API server's audit log. The strategy has a soak and a deadline,
// which is the most that a cluster can cost.
func BenchmarkRollout(b *testing.B) {
	const writeBudget = 2.5
	// perCluster has the figures of the smaller fleet, divided by its size.
	perCluster := map[string]float64{}
	for _, size := range []int{100, 1000} {
		b.Run(fmt.Sprint(size, "-clusters"), func(b *testing.B) {
			RegisterTestingT(b)
			figures := measureRollout(b, size)
			for unit, value := range figures {
				b.ReportMetric(value, unit)
			}
			Expect(figures["writes"] / float64(size)).To(BeNumerically("<", writeBudget))
			Expect(figures["idle-writes"]).To(BeZero())
			for unit, value := range figures {
				if smaller, measured := perCluster[unit]; measured {
					// Times vary from run to run.
					Expect(value/float64(size)).To(BeNumerically("<=", 1.5*smaller), "%s grow faster than the fleet", unit)
				}
				perCluster[unit] = value / float64(size)
			}
		})
	}
}

func measureRollout(b *testing.B, size int) map[string]float64 {
	s := &scene{fleet: must.Get(fleet.Start(b.Context(), fleet.Options{}))}
	defer func() { Expect(s.fleet.Stop()).To(Succeed()) }()
	s.user = hubUser(b.Context(), s.fleet.Hub.Cluster)
	s.begin()
	s.stop()
	for i := range size {
		s.join(fmt.Sprint(i), "")
		s.giveLeases(fmt.Sprint(i), int(leasePeriod.Seconds()))
		Expect(s.renew(s.ctx, fmt.Sprint(i))).To(Succeed())
	}
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	go succeedEverywhere(ctx, workclient.NewForConfigOrDie(s.fleet.Hub.Config))
	for i := range size {
		go s.renewEveryPeriod(ctx, fmt.Sprint(i), leasePeriod*time.Duration(i)/time.Duration(size))
	}

	hub := exec.CommandContext(ctx, must.Get(fleet.BuildOnce("hub")()), "--kubeconfig="+s.user.Kubeconfig, "--disable-leader-election", "--listen="+must.Get(fleet.FreeAddress()))
	Expect(hub.Start()).To(Succeed())
	defer func() {
		cancel()
		_ = hub.Wait() // it was killed
	}()
	process := must.Get(procfs.NewProc(hub.Process.Pid))
	complete := func() {
		Eventually(s.ready, 10*time.Minute, 100*time.Millisecond).Should(HaveSuffix("on every cluster"))
	}
	s.place("p", "")
	s.deploy(progressive("maxConcurrency: 10%, minSuccessTime: 100ms, progressDeadline: 10m"), manifests("v"))
	complete()
	Eventually(s.available, time.Minute).WithArguments(fmt.Sprint(size - 1)).Should(HavePrefix("True"))
	time.Sleep(leasePeriod)

	since, cpu := s.requests(), must.Get(process.Stat()).CPUTime()
	revisions := 0.0
	for b.Loop() {
		revisions++
		s.release(manifests(fmt.Sprint("v", revisions)))
		complete()
	}
	// The hub lists leases every few seconds to notice OCM, whatever the fleet.
	reads := slices.DeleteFunc(must.Get(s.user.Requests())[since:], func(r fleet.Request) bool { return r.IsWrite() || r.Resource == "leases" && r.Verb == "list" })
	figures := map[string]float64{
		"seconds": b.Elapsed().Seconds() / revisions, "cpu-seconds": (must.Get(process.Stat()).CPUTime() - cpu) / revisions,
		"writes": float64(len(s.writes(since))) / revisions, "reads": float64(len(reads)) / revisions,
	}
	since = s.requests()
	time.Sleep(leasePeriod + time.Second)
	figures["idle-writes"], figures["peak-MiB"] = float64(len(s.writes(since))), float64(must.Get(process.NewStatus()).VmHWM)/(1<<20)
	return figures
}

func (s *scene) renewEveryPeriod(ctx context.Context, cluster string, first time.Duration) {
	for wait := first; daemon.Pause(ctx, wait); wait = leasePeriod {
		_ = s.renew(ctx, cluster) // a cluster that goes offline fails the benchmark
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
