package executor

import (
	"context"
	"sync"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/internal/mirror"
)

// settleTime lets the server's authorizer catch up with a change, and gathers a burst of changes.
const settleTime = time.Second

// Run watches roles and bindings, from the first check until the context ends.
func (c *Checker) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
		return
	case <-c.needed:
	}
	var running sync.WaitGroup
	defer running.Wait()
	local, global := c.mirrorBindings("rolebindings"), c.mirrorBindings("clusterrolebindings")
	running.Go(func() { local.Run(ctx) })
	running.Go(func() { global.Run(ctx) })
	for _, resource := range []string{"roles", "clusterroles"} {
		roles := mirrorOf(c, resource, mirror.Config[struct{}]{Tracked: true, Saw: func(role types.NamespacedName) {
			bindingsKnown := local.Watching() && global.Watching()
			c.record(func(e *epochs) {
				e.changeRole(role)
				if !bindingsKnown {
					e.changeRights(role.Namespace, everyone)
				}
			})
		}})
		running.Go(func() { roles.Run(ctx) })
	}
}

func (c *Checker) mirrorBindings(resource string) (bindings *mirror.Mirror[binding]) {
	bindings = mirrorOf(c, resource, mirror.Config[binding]{
		Decode: func(raw []byte, _ binding) (binding, error) { return parseBinding(raw, "") },
		Changed: func(name types.NamespacedName) {
			b, _ := bindings.Get(name)
			c.record(func(e *epochs) { e.setBinding(name, b) })
		},
	})
	return bindings
}

// mirrorOf takes each list for a change of everyone's rights, since no list shows what came and went before it.
func mirrorOf[T any](c *Checker, resource string, config mirror.Config[T]) (m *mirror.Mirror[T]) {
	config.Client, config.Path = c.client.REST, c.client.Collection(rbacv1.SchemeGroupVersion.WithResource(resource), "").Path()
	config.WatchChanged = func() {
		if m.Watching() {
			c.record(func(e *epochs) { e.changeRights("", everyone) })
		}
	}
	m = mirror.New(config)
	return m
}

// change is a change of roles or bindings that the server's authorizer may have yet to see.
type change struct {
	seen  time.Time
	apply func(*epochs)
}

// record has a change published once it has settled.
func (c *Checker) record(apply func(*epochs)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unsettled = append(c.unsettled, change{time.Now(), apply})
	if len(c.unsettled) == 1 {
		time.AfterFunc(settleTime, c.publish)
	}
}

// publish leaves the latest changes of a burst for the next time. A check that they caused now could get the old verdict.
func (c *Checker) publish() {
	c.mu.Lock()
	for len(c.unsettled) > 0 && time.Since(c.unsettled[0].seen) >= settleTime {
		c.unsettled[0].apply(&c.epochs)
		c.unsettled = c.unsettled[1:]
	}
	if len(c.unsettled) > 0 {
		time.AfterFunc(settleTime, c.publish)
	} else {
		c.unsettled = nil
	}
	affected := c.epochs.publish()
	c.mu.Unlock()
	for _, executor := range affected {
		c.changed(executor.String())
	}
}
