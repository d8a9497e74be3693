package main

import (
	"context"
	"path/filepath"

	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
)

// The clusters of examples/clusters.yaml.
const (
	dev    = "dev"
	prodEU = "prod-eu"
	prodUS = "prod-us"
)

func (d *demo) tailor(ctx context.Context) error {
	d.out.heading("One app, tailored to each cluster")
	clusters := []struct{ name, pods, settings string }{
		{dev, "1/1", "checkout=open,currency=EUR,debug=true"},
		{prodEU, "3/3", "checkout=open,currency=EUR"},
		{prodUS, "3/3", "checkout=open,currency=USD"},
	}
	for _, example := range []string{"placement.yaml", "shop.yaml"} {
		if err := d.apply(ctx, example); err != nil {
			return err
		}
	}
	var readings []reading
	for _, cluster := range clusters {
		s, err := d.awaitShop(ctx, cluster.name, cluster.name+" to report a healthy shop",
			healthy(pods().is(cluster.pods), settings().is(cluster.settings))...)
		if err != nil {
			return err
		}
		readings = append(readings, reading{cluster.name, s})
	}
	d.show("CLUSTER", readings, pods(), settings(), status(workv1.WorkApplied), status(workv1.WorkProgressing))
	return d.kubectl(ctx, "diff", "-f", filepath.Join(examplesDir, "shop.yaml"))
}

func (d *demo) overrideOnHub(ctx context.Context) error {
	d.out.heading("An override on the hub changes one cluster, and no work")
	before, err := d.readShop(ctx, prodUS)
	if err != nil {
		return err
	}
	if err := d.apply(ctx, "sale.yaml"); err != nil {
		return err
	}
	after, err := d.awaitShop(ctx, prodUS, prodUS+" to scale up",
		healthy(pods().is("5/5"), webRules().is("shop/prod-size,sale/scale-up"))...)
	if err != nil {
		return err
	}
	d.show(prodUS, []reading{{"before", before}, {"after", after}}, pods(), webRules())
	return nil
}

func (d *demo) handOver(ctx context.Context) error {
	d.out.heading("A tier-10 work takes an object, and hands it back")
	before, err := d.readShop(ctx, prodEU)
	if err != nil {
		return err
	}
	inPlace := settingsUID().is(settingsUID().of(before))
	conflict := status(v1alpha1.ConditionConflict)

	if err := d.apply(ctx, "incident.yaml"); err != nil {
		return err
	}
	during, err := d.awaitShop(ctx, prodEU, "the incident to take the settings", healthy(
		inPlace, settingsHolder().is("incident, tier 10"), settings().is("banner=back soon,checkout=closed"), conflict.is("True"))...)
	if err != nil {
		return err
	}
	d.quote(during, v1alpha1.ConditionConflict)

	if err := d.delete(ctx, "incident.yaml"); err != nil {
		return err
	}
	after, err := d.awaitShop(ctx, prodEU, "the shop to get them back", healthy(
		inPlace, settingsHolder().is(before.work.Name+", tier 100"), settings().is(settings().of(before)), conflict.is(absent))...)
	if err != nil {
		return err
	}
	d.show(prodEU, []reading{{"before", before}, {"during", during}, {"after", after}},
		settingsUID(), settingsHolder(), settings(), conflict)
	return nil
}

// quote prints a condition that the shop's work is known to have.
func (d *demo) quote(s *shop, kind string) {
	c := s.condition(kind)
	d.out.say("The shop's work says %s=%s, %s: %s", c.Type, c.Status, c.Reason, c.Message)
}
