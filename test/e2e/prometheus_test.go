//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	promapi "github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/must"
)

// prometheus is a real server that has loaded the charts' alert rules. Debian builds it without
// Kubernetes discovery, so the specs read the scrape annotations and hand it the targets in files.
type prometheus struct {
	promv1.API
	dir string
}

// target is a group of Prometheus's file discovery.
type target struct {
	Addresses []string          `json:"targets"`
	Labels    map[string]string `json:"labels"`
}

func startPrometheus(ctx context.Context, f *fleet.Fleet) *prometheus {
	address, dir := must.Get(fleet.FreeAddress()), filepath.Join(f.Dir, "prometheus")
	p := &prometheus{promv1.NewAPI(must.Get(promapi.NewClient(promapi.Config{Address: "http://" + address}))), dir}
	rules := must.Get(json.Marshal(must.Get(filepath.Glob(filepath.Join(f.Root, "charts/*/files/alerts.yaml")))))
	config := fmt.Appendf(nil, `
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: %s
scrape_configs:
- job_name: annotated
  honor_labels: true
  tls_config: {insecure_skip_verify: true}
  file_sd_configs: [{files: ["*.json"], refresh_interval: 1s}]
`, rules)
	Expect(os.Mkdir(dir, 0o700)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "config.yaml"), config, 0o600)).To(Succeed())
	ready := func(ctx context.Context) error {
		_, err := p.query("up")(ctx)
		return err
	}
	Expect(f.Run(ctx, ready, "prometheus", "--web.listen-address="+address,
		"--config.file="+filepath.Join(dir, "config.yaml"), "--storage.tsdb.path="+filepath.Join(dir, "data"))).To(Succeed())
	return p
}

// scrape makes these the targets of a job.
func (p *prometheus) scrape(job string, targets []target) {
	GinkgoHelper()
	for _, t := range targets {
		t.Labels["job"] = job
	}
	Expect(os.WriteFile(filepath.Join(p.dir, job), must.Get(json.Marshal(targets)), 0o600)).To(Succeed())
	Expect(os.Rename(filepath.Join(p.dir, job), filepath.Join(p.dir, job+".json"))).To(Succeed())
}

// query gives the values that an expression has now.
func (p *prometheus) query(expression string) func(context.Context) ([]float64, error) {
	return func(ctx context.Context) ([]float64, error) {
		result, _, _, err := p.Query(ctx, expression, time.Time{})
		samples, _ := result.(model.Vector)
		var values []float64
		for _, sample := range samples {
			values = append(values, float64(sample.Value))
		}
		return values, err
	}
}
