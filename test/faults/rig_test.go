package faults_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/fleet/node"
	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	cluster = "edge"
	// Connections come and go, and CEL's environment is built on first use.
	goroutineSlack, heapSlack = 15, 12 << 20
	// From the first executor on, the agent watches four kinds of roles and bindings.
	executorGoroutines = 4 * 4
)

// rig is two replicas of the agent, with a proxy on the way to the hub and one on the way to the spoke.
type rig struct {
	ctx     context.Context
	fleet   *fleet.Fleet
	random  *rand.Rand
	node    *node.Node
	links   map[string]*fleet.Proxy
	agents  [2]*fleet.Agent
	metrics [2]string
}

func newRig(ctx context.Context, f *fleet.Fleet, binary string, random *rand.Rand) *rig {
	onHub, onSpoke := must.Get(f.Hub.Register(ctx, cluster, map[string]string{"region": "r0"})), must.Get(f.Spokes[0].NewUser("agent"))
	Expect(onHub.Grant(ctx, fleet.OverrideSetRights(cluster))).To(Succeed())
	Expect(onSpoke.Grant(ctx, fleet.SpokeRights(corev1.NamespaceDefault))).To(Succeed())
	r := &rig{ctx: ctx, fleet: f, random: random, links: map[string]*fleet.Proxy{"hub": must.Get(onHub.StartProxy()), "spoke": must.Get(onSpoke.StartProxy())}}
	r.node = must.Get(f.Spokes[0].StartNode(ctx, "node"))
	for i := range r.agents {
		r.metrics[i] = must.Get(fleet.FreeAddress())
		// The lease bypasses the proxy, or most faults would find no leader to hit.
		r.agents[i] = must.Get(f.StartAgent(fleet.AgentOptions{
			Cluster: cluster, HubKubeconfig: r.links["hub"].Kubeconfig, SpokeKubeconfig: onSpoke.Kubeconfig, Binary: binary,
			Flags: []string{
				"--spoke-kubeconfig=" + r.links["spoke"].Kubeconfig, "--metrics-bind-address=" + r.metrics[i], "--disable-leader-election=false",
				"--leader-election-lease-duration=4s", "--leader-election-renew-deadline=3s", "--leader-election-retry-period=250ms",
				// A work that is wrongly taken for vanished then shows as a loss.
				"--appliedmanifestwork-eviction-grace-period=1s",
			},
		}))
	}
	return r
}

// fault breaks something, makes changes meanwhile, and mends it.
type fault struct {
	name string
	run  func(change func())
}

func (r *rig) shuffledFaults(hitProcesses bool, reboot fault) []fault {
	var faults []fault
	for _, link := range []string{"hub", "spoke"} {
		faults = append(faults,
			r.onLink(link, "hang", 1, (*fleet.Call).Hang),
			r.onLink(link, "delay", 1, func(call *fleet.Call) {
				time.Sleep(150 * time.Millisecond)
				call.Pass()
			}),
			r.onLink(link, "lose replies to writes", 2, loseReply),
			r.onLink(link, "expire watches", 2, expireWatch),
		)
		for _, code := range []int{http.StatusForbidden, http.StatusConflict, http.StatusTooManyRequests, http.StatusInternalServerError} {
			faults = append(faults, r.onLink(link, fmt.Sprint("answer ", code), 3, func(call *fleet.Call) { call.Fail(code) }))
		}
	}
	faults = append(faults, r.hangLists())
	r.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	if !hitProcesses {
		return faults
	}
	// These come early, so that a short run has each of them.
	for _, f := range []fault{
		r.onLeader("kill the leader", (*fleet.Agent).Kill), r.onLeader("kill the leader", (*fleet.Agent).Kill),
		r.onLeader("hand the lead over", func(leader *fleet.Agent) { Expect(leader.Stop()).To(BeZero()) }),
		r.onServer("hub", r.fleet.Hub.Restart), r.onServer("spoke", r.restartSpoke), reboot,
	} {
		at := r.random.IntN(10)
		faults = append(faults[:at:at], append([]fault{f}, faults[at:]...)...)
	}
	return faults
}

// onLink spoils one in so many of a link's requests.
func (r *rig) onLink(link, name string, oneIn int, spoil func(*fleet.Call)) fault {
	return fault{link + ": " + name, func(change func()) {
		var mu sync.Mutex
		dice := rand.New(rand.NewPCG(r.random.Uint64(), 0))
		r.links[link].Intercept(func(call *fleet.Call) {
			mu.Lock()
			hit := dice.IntN(oneIn) == 0
			mu.Unlock()
			if hit {
				spoil(call)
			} else {
				call.Pass()
			}
		})
		r.busy(change)
		r.links[link].Pass()
	}}
}

// hangLists lasts until a list has timed out, and the agent's patience with the hub has run out after that.
func (r *rig) hangLists() fault {
	return fault{"hub: hang lists for 30 s", func(change func()) {
		r.links["hub"].Intercept(func(call *fleet.Call) {
			if call.Verb == "list" {
				call.Hang()
			}
			call.Pass()
		})
		r.busy(change)
		time.Sleep(28 * time.Second)
		r.busy(change)
		r.links["hub"].Pass()
	}}
}

func loseReply(call *fleet.Call) {
	if !call.IsWrite() {
		call.Pass()
		return
	}
	writer := call.Writer
	call.Writer = httptest.NewRecorder()
	call.Pass()
	call.Writer = writer
	call.Fail(http.StatusGatewayTimeout)
}

func expireWatch(call *fleet.Call) {
	if call.Verb != "watch" {
		call.Pass()
		return
	}
	fmt.Fprintln(call.Writer, `{"type":"ERROR","object":{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"Expired","code":410}}`)
}

func (r *rig) onLeader(name string, end func(*fleet.Agent)) fault {
	return fault{name, func(change func()) {
		var leader int
		Eventually(func() (err error) { leader, _, err = r.leader(); return err }).Should(Succeed())
		r.busy(change)
		change()
		// This lands the blow at some point within a pass.
		time.Sleep(time.Duration(r.random.IntN(40)) * time.Millisecond)
		end(r.agents[leader])
		change()
		Expect(r.agents[leader].Restart()).To(Succeed())
	}}
}

func (r *rig) onServer(name string, restart func(context.Context) error) fault {
	return fault{name + ": restart the API server", func(change func()) {
		change()
		Expect(restart(r.ctx)).To(Succeed())
		change()
	}}
}

func (r *rig) restartSpoke(ctx context.Context) (err error) {
	r.node.Stop()
	err = r.fleet.Spokes[0].Restart(ctx)
	if err == nil {
		r.node, err = r.fleet.Spokes[0].StartNode(ctx, "node")
	}
	return err
}

// busy spreads changes over about a second, which is how long a fault lasts.
func (r *rig) busy(change func()) {
	for range 4 {
		change()
		time.Sleep(time.Duration(r.random.IntN(400)) * time.Millisecond)
	}
}

func (r *rig) leader() (index int, series map[string]float64, err error) {
	for i, address := range r.metrics {
		response, err := http.Get("http://" + address + "/metrics")
		if err != nil {
			continue
		}
		page, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		series = map[string]float64{}
		for line := range strings.Lines(string(page)) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
			series[name], _ = strconv.ParseFloat(value, 64)
		}
		if series["bespoke_leader"] == 1 {
			return i, series, nil
		}
	}
	return 0, nil, errors.New("no replica leads")
}

// usage is what a process holds. The collector's goal follows the live heap, whatever garbage there is.
type usage struct{ Goroutines, HeapGoal int }

func (r *rig) leaderUsage() (usage, error) {
	_, series, err := r.leader()
	if err == nil && series["bespoke_hub_connected"] == 0 {
		err = errors.New("the leader has no hub")
	}
	return usage{int(series["go_goroutines"]), int(series["go_memstats_next_gc_bytes"])}, err
}

// crashes returns the lines of the logs that tell of a panic or a data race.
func (r *rig) crashes() (lines []string) {
	for line := range strings.Lines(r.logs()) {
		if strings.Contains(line, "panic") || strings.Contains(line, "DATA RACE") {
			lines = append(lines, line)
		}
	}
	return lines
}

func (r *rig) logs() string {
	GinkgoHelper()
	return r.agents[0].Log() + r.agents[1].Log()
}
