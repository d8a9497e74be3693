package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/bespoke-agent/bespoke/test/fleet"
	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

const (
	patience     = 2 * time.Minute
	pollInterval = 100 * time.Millisecond
	logTailLines = 15
)

// demo holds what the acts share.
type demo struct {
	out   *narrator
	fleet *fleet.Fleet
	// spokes and agents are keyed by cluster name.
	spokes map[string]*fleet.Spoke
	agents map[string]*fleet.Agent
}

func (d *demo) setUp(ctx context.Context) error {
	d.out.heading("A hub and three spokes, on loopback")
	d.out.say("etcd, the API servers and the controller managers are real. The nodes are simulated:")
	d.out.say("no container runs, and a pod is marked ready unless its image is named \"unpullable\".\n")

	clusters, err := readExample("clusters.yaml")
	if err != nil {
		return err
	}
	opts := fleet.Options{OverrideSets: true, Progress: d.out}
	for _, cluster := range clusters {
		opts.Spokes = append(opts.Spokes, fleet.SpokeOptions{
			Name:        cluster.GetName(),
			Controllers: append(fleet.DefaultControllers(), "deployment", "replicaset"),
			Node:        true,
		})
	}
	err = d.out.step("Starting the control planes", func() (err error) {
		d.fleet, err = fleet.Start(ctx, opts)
		return err
	})
	if err != nil {
		return err
	}

	d.spokes, d.agents = map[string]*fleet.Spoke{}, map[string]*fleet.Agent{}
	return d.out.step("Starting an agent per spoke, with only the rights that it has in production", func() error {
		for i, spoke := range d.fleet.Spokes {
			if err := d.join(ctx, spoke, clusters[i].GetLabels()); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *demo) join(ctx context.Context, spoke *fleet.Spoke, labels map[string]string) error {
	onHub, err := d.fleet.Hub.Register(ctx, spoke.Name, labels)
	if err != nil {
		return err
	}
	if err := onHub.Grant(ctx, fleet.OverrideSetRights(spoke.Name)); err != nil {
		return err
	}
	onSpoke, err := spoke.NewUser("work-agent")
	if err != nil {
		return err
	}
	if err := onSpoke.Grant(ctx, fleet.SpokeRights("default")); err != nil {
		return err
	}
	agent, err := d.fleet.StartAgent(fleet.AgentOptions{
		Cluster: spoke.Name, HubKubeconfig: onHub.Kubeconfig, SpokeKubeconfig: onSpoke.Kubeconfig,
	})
	if err != nil {
		return err
	}
	d.spokes[spoke.Name], d.agents[spoke.Name] = spoke, agent
	return nil
}

// await polls until check passes. If it never does, or an agent dies, the error says what was amiss.
func (d *demo) await(ctx context.Context, what string, check func() error) error {
	return d.out.step("Waiting for "+what, func() error {
		deadline := time.After(patience)
		for {
			for name, agent := range d.agents {
				if !agent.Running() {
					return fmt.Errorf("the agent of %s has exited", name)
				}
			}
			err := check()
			if err == nil {
				return nil
			}
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-deadline:
				return fmt.Errorf("after %s, %w", patience, err)
			case <-time.After(pollInterval):
			}
		}
	})
}

func (d *demo) invite() {
	d.out.heading("The clusters stay up until Ctrl-C")
	rows := [][]string{{"CLUSTER", "KUBECONFIG"}, {d.fleet.Hub.Name, d.fleet.Hub.Kubeconfig}}
	logs := [][]string{{"AGENT", "LOG"}}
	for _, spoke := range d.fleet.Spokes {
		rows = append(rows, []string{spoke.Name, spoke.Kubeconfig})
		logs = append(logs, []string{spoke.Name, d.agents[spoke.Name].LogPath})
	}
	d.out.say("In another terminal, try:\n")
	d.out.say("%sexport PATH=$PATH:%s", indent, d.fleet.Assets)
	d.out.say("%s%s --kubeconfig %s get manifestworks,overridesets -A", indent, assets.Kubectl, d.fleet.Hub.Kubeconfig)
	d.out.say("%s%s --kubeconfig %s apply -f %s", indent, assets.Kubectl, d.fleet.Hub.Kubeconfig,
		filepath.Join(examplesDir, "incident.yaml"))
	d.out.table(append(append(rows, nil), logs...)...)
}

func (d *demo) stopAgents() error {
	for name, agent := range d.agents {
		status, err := agent.Stop()
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if status != 0 {
			return fmt.Errorf("the agent of %s exited with status %d", name, status)
		}
	}
	return nil
}

// agentLogs returns the end of each agent's log, since tearDown removes the files.
func (d *demo) agentLogs() string {
	var text strings.Builder
	for name, agent := range d.agents {
		lines := strings.Split(strings.TrimSpace(agent.Log()), "\n")
		fmt.Fprintf(&text, "\n\nThe log of the agent of %s ends:\n%s", name, strings.Join(lines[max(0, len(lines)-logTailLines):], "\n"))
	}
	return text.String()
}

func (d *demo) tearDown() error {
	if d.fleet == nil {
		return nil
	}
	return d.fleet.Stop()
}
