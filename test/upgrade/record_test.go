package upgrade

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/test/must"
)

func (s *site) apply(ctx context.Context, file string) {
	for document := range strings.SplitSeq(string(must.Get(os.ReadFile(filepath.Join("testdata", "scenario", file)))), "\n---\n") {
		object := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(document), object)).To(Succeed())
		Expect(s.hub.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("kubectl"))).To(Succeed())
	}
}

// recorder holds the flags, which must be defined before the specs are.
type recorder struct{ programs, release string }

func (r *recorder) specs() {
	It("runs a release's programs through the scenario, and writes down what they stored", func(ctx SpecContext) {
		if r.programs == "" {
			Skip("-programs is not given")
		}
		Expect(r.release).NotTo(BeEmpty(), "-release is not given")
		Expect(filepath.Join("testdata", r.release)).NotTo(BeADirectory(), "a release's fixtures never change")
		s := new(site)
		s.start(ctx)
		stop := s.run(ctx, filepath.Join(r.programs, "agent"), filepath.Join(r.programs, "hub"))

		s.apply(ctx, "1-install.yaml")
		Eventually(s.rolledOut).WithArguments(ctx).Should(HavePrefix("True Complete"))
		// No controller here provisions volumes.
		bound := client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Bound"}}`))
		Eventually(func() error {
			return s.canary.Client.Status().Patch(ctx, named("v1 PersistentVolumeClaim", "dropped/data"), bound)
		}).Should(Succeed())
		for _, name := range []string{"pools", "bundles", "incident", "strategies", "jobs", "held", "dropped"} {
			Eventually(s.workSays).WithArguments(ctx, name, "Progressing").Should(HavePrefix("False"), name)
		}
		Eventually(get).WithArguments(ctx, s.canary, job, "jobs/migrate").Should(BeNil())
		// These stand for a controller that generates a key, and a person who edits what CreateOnly leaves alone.
		generated := client.RawPatch(types.MergePatchType, []byte(`{"stringData":{"generated":"example"}}`))
		Expect(s.canary.Client.Patch(ctx, named("v1 Secret", "shop/keys"), generated, client.FieldOwner("key-generator"))).To(Succeed())
		patch(ctx, s.canary, configMap, "strategies/once", "op: add, path: /data/by, value: hand")

		s.apply(ctx, "2-change.yaml")
		Eventually(s.rolledOut).WithArguments(ctx).Should(ContainSubstring("canary (Soaking"))
		Eventually(s.workSays).WithArguments(ctx, "held", "OverridesApplied").Should(HavePrefix("False OverrideFailed"))
		Eventually(s.workSays).WithArguments(ctx, "dropped", "Progressing").Should(HavePrefix("False"))
		s.awaitRest(ctx)
		stop()

		Expect(os.Mkdir(filepath.Join("testdata", r.release), 0o755)).To(Succeed())
		now := time.Now().UTC().Truncate(time.Second)
		for _, cluster := range s.clusters() {
			text := must.Get(yaml.Marshal(fixture{Recorded: now, HubHash: s.hubHash(), Objects: s.dump(ctx, cluster)}))
			heading := "# Recorded from the programs of " + r.release + ". Don't edit.\n"
			Expect(os.WriteFile(fixturePath(r.release, cluster), append([]byte(heading), text...), 0o644)).To(Succeed())
		}
	})
}

var _ = Describe("The recorder", newRecorder().specs)

func newRecorder() *recorder {
	r := new(recorder)
	flag.StringVar(&r.programs, "programs", "", "the folder with a release's agent and hub, to record its fixtures")
	flag.StringVar(&r.release, "release", "", "the commit of those programs, which names the fixtures' folder")
	return r
}

// awaitRest waits until no object has changed for longer than the programs put off a write.
func (s *site) awaitRest(ctx context.Context) {
	var last []*unstructured.Unstructured
	Eventually(func(g Gomega) {
		before := last
		last = slices.Concat(s.dump(ctx, s.hub), s.dump(ctx, s.canary), s.dump(ctx, s.prod))
		g.Expect(reflect.DeepEqual(before, last)).To(BeTrue(), "objects are still changing")
	}).WithPolling(2 * time.Second).Should(Succeed())
}
