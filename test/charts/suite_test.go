package charts

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/bespoke-agent/bespoke/test/helm"
	"github.com/bespoke-agent/bespoke/test/must"
)

const root = "../.."

func TestCharts(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Charts")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	output, err := exec.CommandContext(ctx, "make", "-C", root, "charts").CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
})

func read(path ...string) string {
	GinkgoHelper()
	return string(must.Get(os.ReadFile(filepath.Join(root, filepath.Join(path...)))))
}

// run gives Helm values as YAML. An empty kubeconfig means no cluster.
func run(ctx context.Context, kubeconfig, values string, args ...string) (string, error) {
	GinkgoHelper()
	home := GinkgoT().TempDir()
	tool := must.Get(helm.New(ctx, must.Get(filepath.Abs(root)), home, GinkgoWriter))
	if kubeconfig != "" {
		tool.Kubeconfig = kubeconfig
	}
	if values != "" {
		file := filepath.Join(home, "values.yaml")
		Expect(os.WriteFile(file, []byte(values), 0o600)).To(Succeed())
		args = append(args, "--values", file)
	}
	return tool.Run(ctx, args...)
}

// release is what a chart renders.
type release []*unstructured.Unstructured

func render(ctx context.Context, chart, values string) (objects release) {
	GinkgoHelper()
	text := must.Get(run(ctx, "", values, "template", "bespoke", chart, "--namespace", "agents"))
	for documents := utilyaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object *unstructured.Unstructured
		err := documents.Decode(&object)
		if errors.Is(err, io.EOF) {
			return objects
		}
		Expect(err).NotTo(HaveOccurred())
		if object != nil {
			objects = append(objects, object)
		}
	}
}

func (r release) kinds() (kinds []string) {
	for _, object := range r {
		kinds = append(kinds, object.GetKind())
	}
	return kinds
}

// only returns the one object of a kind.
func only[T any](r release, kind string) (typed T) {
	GinkgoHelper()
	var found release
	Expect(r).To(ContainElement(HaveField("GetKind()", kind), &found))
	Expect(found).To(HaveLen(1))
	Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(found[0].Object, &typed)).To(Succeed())
	return typed
}
