//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"math"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bespoke-agent/bespoke/test/must"
)

// annotatedTarget reads scrape annotations as Prometheus's usual relabelling does.
func annotatedTarget(ip string, annotations map[string]string) []target {
	if annotations["prometheus.io/scrape"] != "true" {
		return nil
	}
	return []target{{
		Addresses: []string{net.JoinHostPort(ip, annotations["prometheus.io/port"])},
		Labels:    map[string]string{"__scheme__": annotations["prometheus.io/scheme"]},
	}}
}

func (s *site) annotatedPods(ctx context.Context, namespace string) (targets []target) {
	GinkgoHelper()
	var pods corev1.PodList
	Expect(s.spoke.Client.List(ctx, &pods, client.InNamespace(namespace))).To(Succeed())
	for _, pod := range pods.Items {
		targets = append(targets, annotatedTarget(pod.Status.PodIP, pod.Annotations)...)
	}
	return targets
}

// annotatedEndpoints are those of the agent chart's Service.
func (s *site) annotatedEndpoints(ctx context.Context) (targets []target, err error) {
	var service corev1.Service
	if err := s.spoke.Client.Get(ctx, client.ObjectKey{Namespace: agentNamespace, Name: "bespoke-agent"}, &service); err != nil {
		return nil, err
	}
	var slices discoveryv1.EndpointSliceList
	err = s.spoke.Client.List(ctx, &slices, client.InNamespace(agentNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: service.Name})
	for _, slice := range slices.Items {
		for _, endpoint := range slice.Endpoints {
			targets = append(targets, annotatedTarget(endpoint.Addresses[0], service.Annotations)...)
		}
	}
	return targets, err
}

// dashboardQueries are as Grafana sends them with all clusters selected.
func (s *site) dashboardQueries() (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	Expect(json.Unmarshal(must.Get(os.ReadFile(filepath.Join(s.Root, "charts/bespoke-agent/files/dashboard.json"))), &dashboard)).To(Succeed())
	variables := strings.NewReplacer("$cluster", ".*", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		Expect(panel.Targets).NotTo(BeEmpty())
		for _, query := range panel.Targets {
			queries = append(queries, variables.Replace(query.Expr))
		}
	}
	return queries
}

func (s *site) monitoringSpecs() {
	It("is scraped by its annotations, leader and standby alike", func(ctx SpecContext) {
		s.prometheus.scrape("agent", s.annotatedPods(ctx, agentNamespace))
		s.prometheus.scrape("hub", s.annotatedPods(ctx, hubNamespace))

		Eventually(ctx, s.prometheus.query(`sort(bespoke_leader{job="agent"})`)).Should(Equal([]float64{0, 1}))
		Eventually(ctx, s.prometheus.query(`bespoke_works{state="degraded"}`)).Should(Equal([]float64{2}))
		Eventually(ctx, s.prometheus.query(`bespoke_hub_serving`)).Should(Equal([]float64{1}))
	})

	It("has data for every query of the dashboard", func(ctx SpecContext) {
		// Rates and quantiles need something to happen between two scrapes.
		s.expectAgentAtWork(ctx)
		queries := s.dashboardQueries()
		Expect(queries).NotTo(BeEmpty())
		for _, query := range queries {
			Eventually(ctx, s.prometheus.query(query)).Should(HaveEach(Not(Satisfy(math.IsNaN))), query)
		}
	})

	It("has every metric that the alerts read", func(ctx SpecContext) {
		// Alerts compare with states and reasons, which must exist too. A work has a series only while it is in that state.
		selector := regexp.MustCompile(`bespoke_\w+(\{[^}]*\})?`)
		groups := must.Get(s.prometheus.Rules(ctx, nil)).Groups
		Expect(groups).To(HaveLen(2))
		for _, group := range groups {
			for _, rule := range group.Rules {
				query := strings.ReplaceAll(rule.(promv1.AlertingRule).Query, "bespoke_work_unhealthy", "bespoke_works")
				Expect(s.prometheus.query(selector.FindString(query))(ctx)).NotTo(BeEmpty(), query)
			}
		}
	})

	It("is about to alert on the two degraded works, and on nothing else", func(ctx SpecContext) {
		Eventually(ctx, s.prometheus.query(`ALERTS{alertname="BespokeWorkDegraded", work=~"unpullable|crashing"}`)).Should(HaveLen(2))
		Eventually(ctx, s.prometheus.query(`ALERTS`)).Should(HaveLen(2))
	})
}
