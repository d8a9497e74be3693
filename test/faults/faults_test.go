// Package faults_test changes works at random, and makes slips with them, while it breaks the agent, its links and its servers, and
// watches that nothing is lost, unpatched or falsely reported meanwhile.
package faults_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/bespoke-agent/bespoke/internal/engine"
	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// options are set by flags, which the test binary must know before it runs a test.
type options struct {
	faults int
	seed   uint64
	binary string
}

func TestMain(m *testing.M) {
	var o options
	flag.IntVar(&o.faults, "faults", 20, "How many faults to inject")
	flag.Uint64Var(&o.seed, "seed", 1, "Seed of the changes and faults")
	flag.StringVar(&o.binary, "agent", "", "The agent to test, with bespoke-helm beside it, in place of a fresh bin/agent")
	It("loses nothing through faults, and ends as the works say", func(ctx SpecContext) { soak(ctx, o) })
	It("skips and repeats no hook, and starts no wave early, wherever the agent is killed", func(ctx SpecContext) { crashThroughOrder(ctx, o) })
	m.Run()
}

const polling = 100 * time.Millisecond

func TestFaults(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(polling)
	// The cause would otherwise be lost among the agents' logs.
	ReportAfterEach(func(report SpecReport) {
		if report.Failed() {
			t.Log(report.FailureMessage())
		}
	})
	RunSpecs(t, "Faults")
}

// faultsPerRound is how many faults follow each other before the agent must have caught up.
const faultsPerRound = 5

func soak(ctx context.Context, o options) {
	f := must.Get(fleet.Start(ctx, fleet.Options{
		Spokes: []fleet.SpokeOptions{{Name: "spoke", Controllers: fleet.WorkloadControllers()}}, OverrideSets: true, Progress: GinkgoWriter,
	}))
	DeferCleanup(f.Stop)
	if o.binary == "" {
		o.binary = must.Get(fleet.Build(ctx, "agent"))
		must.Get(fleet.Build(ctx, engine.ProgramName))
	}
	random := rand.New(rand.NewPCG(o.seed, 0))
	rig := newRig(ctx, f, o.binary, random)
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Print(rig.logs())
		}
	})
	var atRest usage
	Eventually(func() (err error) { atRest, err = rig.leaderUsage(); return err }).Should(Succeed())
	world := newWorld(ctx, f, random)
	slips := newSlips(world)
	witness := watch(ctx, f, world)
	releases := newReleases(ctx, f, world, witness)
	history := newHistory(ctx, f, witness)
	hooks, charts := newHooks(world, witness, history), newCharts(world, witness, history)
	previews := newPreviews(witness, history, slips, hooks, charts)
	await := func(checks ...func(Gomega)) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			if faults := witness.violations(); len(faults) > 0 {
				StopTrying(fmt.Sprint(faults)).Now()
			}
			for _, check := range checks {
				check(g)
			}
		}).WithPolling(3 * polling).Should(Succeed())
	}
	settle := func() {
		GinkgoHelper()
		world.mend()
		slips.mend()
		charts.mend()
		await(previews.expectAnswered, hooks.expectSettled, charts.expectSettled, world.expectConverged, slips.expectAdopted, releases.expectSettled)
		previews.collect()
		Expect(rig.crashes()).To(BeEmpty())
	}
	change := func() {
		world.change()
		if random.IntN(2) == 0 {
			slips.next()
		}
		for _, next := range []func(){releases.next, hooks.next, charts.next, previews.next} {
			if random.IntN(4) == 0 {
				next()
			}
		}
	}
	settle()
	reboot := reboot{rig: rig, releases: releases, settle: settle, await: await}

	By("without a fault: previews")
	previews.rehearse(await)

	By("without a fault: a bad release")
	releases.send(true)
	settle()

	// Among faults, one slip often overtakes another before the agent has seen it.
	for _, slip := range slips.all() {
		By("without a fault: " + slip.name)
		slip.make()
		await(slips.expectSeen)
		settle()
	}

	injected, began := map[string]int{}, time.Now()
	var deck []fault
	for i := range o.faults {
		// The last faults spare the processes, so that a leak would have somewhere to show.
		if closing := i >= o.faults*3/4; len(deck) == 0 || i == o.faults*3/4 {
			deck = rig.shuffledFaults(!closing, reboot.fault())
		}
		next := deck[0]
		deck = deck[1:]
		By(fmt.Sprint(i+1, ": ", next.name))
		next.run(change)
		injected[next.name]++
		if (i+1)%faultsPerRound == 0 {
			settle()
		}
	}
	settle()
	perFault := time.Since(began) / time.Duration(max(o.faults, 1))

	By("deleting every work")
	world.clear()
	slips.clear()
	hooks.retire()
	charts.retire()
	releases.clear()
	await(world.expectConverged, hooks.expectCleared, charts.expectCleared)
	Eventually(rig.leaderUsage).Should(And(
		HaveField("Goroutines", BeNumerically("<=", atRest.Goroutines+executorGoroutines+goroutineSlack)),
		HaveField("HeapGoal", BeNumerically("<=", atRest.HeapGoal+heapSlack)),
	))
	Expect(witness.violations()).To(BeEmpty())
	Expect(rig.crashes()).To(BeEmpty())
	AddReportEntry("faults", injected)
	AddReportEntry("time per fault", perFault.Round(10*time.Millisecond).String())
	AddReportEntry("hooks", hooks.summary())
	AddReportEntry("charts", charts.summary())
	AddReportEntry("previews", previews.outcomes)
	AddReportEntry("rollbacks", releases.rollbacks())
	AddReportEntry("slips", slips.made)
	AddReportEntry("agent before and after", fmt.Sprintf("%+v %+v", atRest, must.Get(rig.leaderUsage())))
}
