package agent_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	workv1 "open-cluster-management.io/api/work/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

const (
	localSecret = "LOCAL-SECRET"
	readsSite   = "values: [{name: site, configMap: {namespace: $ns, name: site}}]"
	readsDB     = "values: [{name: db, secret: {namespace: $ns, name: db}}]"
)

func secret(name, entries string) string {
	return manifest("v1", "Secret", name, "stringData: {"+entries+"}")
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// keepsSecret checks all that the agent has told the hub, the cluster's events and its log.
func (s *scene) keepsSecret(value string) {
	GinkgoHelper()
	var works workv1.ManifestWorkList
	Expect(s.hub.Client.List(s.ctx, &works, client.InNamespace(s.ns))).To(Succeed())
	told := string(must.Get(json.Marshal(works))) + strings.Join(s.events(), "\n") + string(s.log.Contents())
	Expect(told).NotTo(Or(ContainSubstring(value), ContainSubstring(encoded(value))))
}

func (s *scene) valueSpecs() {
	cm, site := configMap("cm", ""), configMap("site", "domain: one.example")
	setsHost := rule("host", "configmaps/cm", mergePatch(`{data: {host: "shop.${{ values.site.domain }}"}}`))
	const host = "{.data.host}"

	It("follows a ConfigMap of the spoke, and sends nothing while that stays", func() {
		s.create(site)
		work := s.applied("w", cm, overrideSet("s", readsSite, setsHost))
		s.becomes(cm, host, "shop.one.example")
		s.edit("by-hand", site, "{data: {domain: two.example}}")
		s.becomes(cm, host, "shop.two.example")
		s.succeeds(work)
		s.catchUp()
		s.isQuiet()
	})

	It("holds a work while a value or its key is missing, and prunes nothing", func() {
		dropped := configMap("dropped", "")
		work := s.applied("w", cm, dropped)
		s.revise(work, cm, overrideSet("s", readsSite, setsHost))
		s.reports(work, "Degraded", "True", "set s, rule host: value site: configmaps $ns/site does not exist")
		s.create(configMap("site", "other: x"))
		s.reports(work, "Degraded", "True", "no such key: domain")
		Expect(s.live(dropped)).NotTo(BeNil())
		s.edit("by-hand", site, "{data: {domain: one.example}}")
		s.succeeds(work)
		s.goes(dropped)
		s.delete(site)
		s.reports(work, "Degraded", "True", "does not exist")
		s.stays(cm, host, "shop.one.example")
	})

	It("reads an optional value that is missing as empty, and takes it up when it comes", func() {
		s.applied("w", cm, overrideSet("s", "values: [{name: site, configMap: {namespace: $ns, name: site}, optional: true}]",
			rule("host", "configmaps/cm", mergePatch(`{data: {host: "${{ values.site.?domain.orValue('default') }}"}}`))))
		s.becomes(cm, host, "default")
		s.create(site)
		s.becomes(cm, host, "one.example")
	})

	It("doesn't hold a work for a value of the hub's set that no rule reads for it", func() {
		s.allowHubSets()
		s.putOnHub(overrideSet("s", readsSite, setsHost))
		held := s.submit("held", cm)
		s.reports(held, "OverridesApplied", "False", "configmaps $ns/site")
		s.applied("other", configMap("other", ""))
	})

	It("reads only what the executor may, and doesn't tell whether that exists", func() {
		s.empower(mayManageConfig)
		work := s.submit("w", asRobot(), secret("url", ""), overrideSet("s", readsDB,
			rule("url", "secrets/url", mergePatch(`{stringData: {url: "${{ values.db.password }}"}}`))))
		const refusal = "value db: secrets $ns/db can't be read: the executor $ns/robot may not get it"
		s.reports(work, "Degraded", "True", refusal)
		s.create(secret("db", "password: "+localSecret))
		Consistently(s.condition(work, "Degraded")).Should(HaveSuffix(s.expand(refusal)))
		s.empower(`{apiGroups: [""], resources: [secrets], verbs: [get, create, update, patch, delete]}`)
		s.becomes(secret("url", ""), "{.data.url}", encoded(localSecret))
		s.empower(mayManageConfig)
		s.reports(work, "Degraded", "True", refusal)
	})

	It("keeps what comes from a Secret out of feedback, conditions, errors, events and the log", func() {
		s.create(secret("db", "password: "+localSecret))
		reports := configured("secrets", `feedbackRules: [{type: JSONPaths, jsonPaths: [{name: url, path: .data.url}, {name: name, path: .metadata.name}]}],
 conditionRules: [{type: CEL, condition: Guessed, celExpressions: ["has(object.data)"]}]`)
		with := func(patch string) []string {
			return []string{secret("url", ""), reports, overrideSet("s", readsDB, rule("url", "secrets/url", patch))}
		}
		work := s.applied("w", with(mergePatch(`{stringData: {url: "${{ values.db.password }}"}}`))...)
		Expect(s.feedback(work, "url")()).To(ContainSubstring(`"name":"name"`))
		Expect(s.manifestCondition(work, "url", "Guessed")()).To(HavePrefix("False"))
		s.keepsSecret(localSecret)
		for _, patch := range []string{
			mergePatch(`{metadata: {labels: {bad: "${{ values.db.password }} !"}}}`),
			mergePatch(`{stringData: {url: "${{ cluster.labels[values.db.password] }}"}}`),
			mergePatch(`{stringData: {url: "${{ string(int(values.db.password)) }}"}}`),
			jsonPatch(`[{op: remove, path: "/data/${{ values.db.password }}"}]`),
		} {
			s.revise(work, with(patch)...)
			s.reports(work, "Degraded", "True")
			s.keepsSecret(localSecret)
		}
	})

	It("gives expressions the cluster's version, and follows an upgrade", func() {
		var upgraded atomic.Bool
		s.config.Spoke = rest.CopyConfig(s.config.Spoke)
		s.config.Spoke.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(request *http.Request) (*http.Response, error) {
				if request.URL.Path != "/version" || !upgraded.Load() {
					return next.RoundTrip(request)
				}
				reply := httptest.NewRecorder()
				_, _ = reply.WriteString(`{"gitVersion": "v1.99.0"}`)
				return reply.Result(), nil
			})
		})
		s.config.Fetch.VersionAge = 200 * time.Millisecond
		s.restart()
		s.applied("w", cm, overrideSet("s", "", rule("r", "configmaps/cm",
			mergePatch(`{data: {new: "${{ string(semver(cluster.version, true).minor() >= 99) }}", version: "${{ cluster.version }}"}}`))))
		Expect(s.field(cm, "{.data.new} {.data.version}")()).To(HavePrefix("false v1.34."))
		upgraded.Store(true)
		s.becomes(cm, "{.data.new} {.data.version}", "true v1.99.0")
	})
}
