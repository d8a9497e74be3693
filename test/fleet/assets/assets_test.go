package assets_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

const (
	kubernetesPath = "/kubernetes/v" + assets.KubernetesVersion + "/bin/linux/" + runtime.GOARCH + "/"
	etcdPath       = "/etcd/v" + assets.EtcdVersion + "/"
	etcdFolder     = "etcd-v" + assets.EtcdVersion + "-linux-" + runtime.GOARCH
	etcdArchive    = etcdFolder + ".tar.gz"
	helmFolder     = runtime.GOOS + "-" + runtime.GOARCH
	helmArchive    = "helm-v" + assets.HelmVersion + "-" + helmFolder + ".tar.gz"
)

// installer stands in for conda: it records its arguments and fills the prefix.
const installer = `#!/bin/sh
echo "$@" > "$0.args"
while [ "$1" != --prefix ]; do shift; done
/bin/mkdir -p "$2/bin"
for name in etcd kube-apiserver kube-controller-manager kubectl kube-scheduler kubelet kube-proxy helm; do
	printf 'packaged %s' $name > "$2/bin/$name"
done
`

func TestAssets(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Assets")
}

// releases is a local server laid out as the projects' release sites are.
type releases struct {
	mu       sync.Mutex
	files    map[string]string
	requests map[string]int
	// onRequest, if set, runs before each answer.
	onRequest func(path string)
}

func newReleases() *releases {
	r := &releases{files: map[string]string{}, requests: map[string]int{}}
	r.publishKubernetes(assets.APIServer, assets.ControllerManager, assets.Kubectl)
	r.publishEtcd("etcdctl", assets.Etcd)
	return r
}

func (r *releases) publishKubernetes(names ...string) {
	for _, name := range names {
		r.files[kubernetesPath+name] = "released " + name
		r.files[kubernetesPath+name+".sha256"] = digest("released " + name)
	}
}

func (r *releases) publishEtcd(members ...string) {
	archive := pack(etcdFolder, members...)
	r.files[etcdPath+etcdArchive] = archive
	r.files[etcdPath+"SHA256SUMS"] = fmt.Sprintf("%s  another.zip\n%s  %s\n", digest("another"), digest(archive), etcdArchive)
}

func (r *releases) publishHelm() {
	archive := pack(helmFolder, "LICENSE", assets.Helm)
	r.files["/helm/"+helmArchive] = archive
	r.files["/helm/"+helmArchive+".sha256sum"] = digest(archive) + "  " + helmArchive + "\n"
}

func pack(folder string, members ...string) string {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipped)
	for _, name := range members {
		content := []byte("released " + name)
		Expect(entries.WriteHeader(&tar.Header{Name: folder + "/" + name, Size: int64(len(content))})).To(Succeed())
		Expect(entries.Write(content)).To(Equal(len(content)))
	}
	Expect(entries.Close()).To(Succeed())
	Expect(zipped.Close()).To(Succeed())
	return archive.String()
}

func (r *releases) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests[request.URL.Path]++
	if r.onRequest != nil {
		r.onRequest(request.URL.Path)
	}
	if content, found := r.files[request.URL.Path]; found {
		fmt.Fprint(w, content)
	} else {
		http.NotFound(w, request)
	}
}

func (r *releases) served() map[string]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.requests)
}

func digest(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// executables maps the names of a folder's executable files to their content.
func executables(dir string) (map[string]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	found := map[string]string{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode()&0o100 != 0 {
			content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			found[entry.Name()] = string(content)
		}
	}
	return found, nil
}

func holdBinaries(origin string) OmegaMatcher {
	return holdOnly(origin, assets.Etcd, assets.APIServer, assets.ControllerManager, assets.Kubectl)
}

func holdOnly(origin string, names ...string) OmegaMatcher {
	want := map[string]string{}
	for _, name := range names {
		want[name] = origin + " " + name
	}
	return WithTransform(executables, Equal(want))
}

var _ = Describe("Ensure", func() {
	var (
		site    *releases
		fetcher assets.Fetcher
		path    string
	)

	BeforeEach(func() {
		path = GinkgoT().TempDir()
		GinkgoT().Setenv("PATH", path)
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", "")
		GinkgoT().Setenv("HELM", "")
		site = newReleases()
		server := httptest.NewServer(site)
		DeferCleanup(server.Close)
		fetcher = assets.Fetcher{
			Dir:                filepath.Join(GinkgoT().TempDir(), "tools"),
			EtcdReleases:       server.URL + "/etcd",
			KubernetesReleases: server.URL + "/kubernetes",
			HelmReleases:       server.URL + "/helm",
			Progress:           GinkgoWriter,
		}
	})

	expectNoFolder := func() {
		GinkgoHelper()
		Expect(os.ReadDir(fetcher.Dir)).NotTo(ContainElement(HaveField("IsDir()", true)))
	}
	preinstall := func(names ...string) string {
		dir := GinkgoT().TempDir()
		for _, name := range names {
			Expect(os.WriteFile(filepath.Join(dir, name), nil, 0o755)).To(Succeed())
		}
		GinkgoT().Setenv("KUBEBUILDER_ASSETS", dir)
		return dir
	}

	It("prefers KUBEBUILDER_ASSETS", func(ctx SpecContext) {
		dir := preinstall(assets.Etcd, assets.APIServer, assets.ControllerManager)
		Expect(fetcher.Ensure(ctx)).To(Equal(dir))
		Expect(site.served()).To(BeEmpty())
	})

	It("fetches when KUBEBUILDER_ASSETS lacks the controller manager, as envtest's folders do", func(ctx SpecContext) {
		preinstall(assets.Etcd, assets.APIServer, assets.Kubectl)
		Expect(fetcher.Ensure(ctx)).To(holdBinaries("released"))
	})

	It("downloads each release once, however many ask at once or later", func(ctx SpecContext) {
		var callers errgroup.Group
		dirs := make([]string, 4)
		for i := range dirs {
			callers.Go(func() (err error) {
				dirs[i], err = fetcher.Ensure(ctx)
				return err
			})
		}
		Expect(callers.Wait()).To(Succeed())

		Expect(dirs).To(HaveEach(holdBinaries("released")))
		Expect(fetcher.Ensure(ctx)).To(Equal(dirs[0]))
		Expect(site.served()).To(And(HaveLen(len(site.files)), HaveEach(1)))
	})

	DescribeTable("keeps nothing from a bad release", func(ctx SpecContext, spoil func(), message string) {
		spoil()
		Expect(fetcher.Ensure(ctx)).Error().To(MatchError(ContainSubstring(message)))
		expectNoFolder()
	},
		Entry("a changed binary", func() { site.files[kubernetesPath+assets.Kubectl] += "!" }, "kubectl has SHA-256"),
		Entry("a changed archive", func() { site.files[etcdPath+etcdArchive] += "!" }, etcdArchive+" has SHA-256"),
		Entry("no checksum file", func() { delete(site.files, kubernetesPath+assets.APIServer+".sha256") }, "404"),
		Entry("an empty checksum file", func() { site.files[etcdPath+"SHA256SUMS"] = "" }, "has no checksum for "+etcdArchive),
		Entry("an archive without etcd", func() { site.publishEtcd("etcdctl") }, "it has no "+etcdFolder+"/etcd"),
	)

	It("keeps nothing from an interrupted fetch, and succeeds the next time", func(ctx SpecContext) {
		interruptible, interrupt := context.WithCancel(ctx)
		site.onRequest = func(path string) {
			if strings.HasPrefix(path, etcdPath) {
				interrupt()
			}
		}
		Expect(fetcher.Ensure(interruptible)).Error().To(MatchError(context.Canceled))
		expectNoFolder()

		Expect(fetcher.Ensure(ctx)).To(holdBinaries("released"))
	})

	It("discards what a killed fetch left", func(ctx SpecContext) {
		leftovers := filepath.Join(fetcher.Dir, "fetching", "bin")
		Expect(os.MkdirAll(leftovers, 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(leftovers, "stale"), nil, 0o755)).To(Succeed())
		Expect(fetcher.Ensure(ctx)).To(holdBinaries("released"))
	})

	DescribeTable("takes pinned packages from conda-forge alone", func(ctx SpecContext, tool string) {
		Expect(os.WriteFile(filepath.Join(path, tool), []byte(installer), 0o755)).To(Succeed())

		Expect(fetcher.Ensure(ctx)).To(holdBinaries("packaged"))

		Expect(os.ReadFile(filepath.Join(path, tool+".args"))).To(ContainSubstring(
			"--override-channels --channel conda-forge etcd=%s kubernetes-server=%s kubernetes-client=%[2]s",
			assets.EtcdVersion, assets.KubernetesVersion))
		Expect(site.served()).To(BeEmpty())
	},
		Entry("with micromamba", "micromamba"),
		Entry("with mamba", "mamba"),
		Entry("with conda", "conda"),
	)

	DescribeTable("fetches Helm and a node's programs, each set into a folder of its own", func(ctx SpecContext, origin string) {
		site.publishHelm()
		site.publishKubernetes(assets.Scheduler, assets.Kubelet, assets.Proxy)
		if origin == "packaged" {
			Expect(os.WriteFile(filepath.Join(path, "conda"), []byte(installer), 0o755)).To(Succeed())
		}
		Expect(fetcher.EnsureHelm(ctx)).To(WithTransform(os.ReadFile, BeEquivalentTo(origin+" helm")))
		Expect(fetcher.EnsureNode(ctx)).To(holdOnly(origin, assets.Scheduler, assets.Kubelet, assets.Proxy))
	},
		Entry("from their releases", "released"),
		Entry("from conda-forge", "packaged"),
	)

	It("prefers HELM", func(ctx SpecContext) {
		GinkgoT().Setenv("HELM", "/opt/helm")
		Expect(fetcher.EnsureHelm(ctx)).To(Equal("/opt/helm"))
		Expect(site.served()).To(BeEmpty())
	})

	It("reports why conda failed", func(ctx SpecContext) {
		Expect(os.WriteFile(filepath.Join(path, "conda"), []byte("#!/bin/sh\necho no such package\nexit 1\n"), 0o755)).To(Succeed())
		Expect(fetcher.Ensure(ctx)).Error().To(MatchError(ContainSubstring("no such package")))
		expectNoFolder()
	})
})
