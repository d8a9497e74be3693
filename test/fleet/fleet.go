// Package fleet runs a hub and its spokes as real Kubernetes control planes on loopback, with the
// identities, agents and faults that the test suites and the demo need.
//
// All API servers share one etcd and one certificate authority, and enforce RBAC. Every process is
// a child that dies with its parent, and every file lives in one folder that Stop removes.
//
// With the pinned etcd, an API server fails a watch that names no resource version, and refuses
// streaming lists. Informers fall back to listing by themselves; a bare watch must start from "0"
// or from a list's version.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bespoke-agent/bespoke/test/fleet/assets"
)

// keepVariable names the environment variable that makes Stop keep the logs, for a post-mortem.
const keepVariable = "FLEET_KEEP"

// Options say which clusters to start.
type Options struct {
	Spokes []SpokeOptions
	// OverrideSets installs the OverrideSet CRD on the hub.
	OverrideSets bool
	// PodGateway, if set, is where the API servers listen in place of loopback, so that real pods can
	// reach them. It must be an address in a network namespace of the caller's own.
	PodGateway net.IP
	// Progress receives a line for each slow step, such as a download. It may be nil.
	Progress io.Writer
}

// SpokeOptions describe one spoke.
type SpokeOptions struct {
	Name string
	// Controllers are those that kube-controller-manager runs; DefaultControllers if empty.
	Controllers []string
	// NoControllers leaves kube-controller-manager out.
	NoControllers bool
	// Node adds a simulated node, which runs pods as package node describes.
	Node bool
}

// Fleet is a running hub and its spokes.
type Fleet struct {
	Hub *Hub
	// Spokes are in the order of Options.Spokes.
	Spokes []*Spoke
	// Root is the project's root folder.
	Root string
	// Dir holds the fleet's logs, keys and data.
	Dir string
	// Assets holds the control-plane binaries.
	Assets string

	authority  *authority
	etcdURL    string
	podGateway net.IP

	mu       sync.Mutex
	stopped  bool
	cleanups []func()
}

// Start runs the clusters and returns once they serve their CRDs. The context bounds the start
// only: the fleet runs until Stop.
func Start(ctx context.Context, opts Options) (*Fleet, error) {
	// controller-runtime prints a stack trace if it is never given a logger. The first one given stays.
	ctrllog.SetLogger(logr.Discard())

	root, err := moduleDir(ctx, projectModule)
	if err != nil {
		return nil, err
	}
	binaries, err := assets.NewFetcher(filepath.Join(root, ".tools"), opts.Progress).Ensure(ctx)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "bespoke-fleet-")
	if err != nil {
		return nil, fmt.Errorf("creating the fleet's folder: %w", err)
	}
	f := &Fleet{Root: root, Dir: dir, Assets: binaries, Spokes: make([]*Spoke, len(opts.Spokes)), podGateway: opts.PodGateway}
	if err := f.start(ctx, opts); err != nil {
		return nil, errors.Join(err, f.Stop())
	}
	return f, nil
}

func (f *Fleet) start(ctx context.Context, opts Options) error {
	ocm, err := moduleDir(ctx, ocmModule)
	if err != nil {
		return err
	}
	if f.authority, err = newAuthority(f.Dir, f.podGateway); err != nil {
		return err
	}
	if err := f.startEtcd(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		f.Hub, err = f.startHub(ctx, ocm, opts.OverrideSets)
		return err
	})
	for i, spoke := range opts.Spokes {
		group.Go(func() (err error) {
			f.Spokes[i], err = f.startSpoke(ctx, ocm, spoke)
			return err
		})
	}
	return group.Wait()
}

func (f *Fleet) startEtcd(ctx context.Context) error {
	clients, err := FreeAddress()
	if err != nil {
		return err
	}
	peers, err := FreeAddress()
	if err != nil {
		return err
	}
	f.etcdURL = "http://" + clients
	etcd, err := f.run(command{
		path: filepath.Join(f.Assets, assets.Etcd),
		log:  filepath.Join(f.Dir, "etcd.log"),
		// etcd 3.4 starts on no architecture but amd64 without this.
		env: []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH},
		args: []string{
			"--data-dir=" + filepath.Join(f.Dir, "etcd"),
			"--unsafe-no-fsync",
			"--listen-client-urls=" + f.etcdURL,
			"--advertise-client-urls=" + f.etcdURL,
			"--listen-peer-urls=http://" + peers,
		},
	})
	if err != nil {
		return err
	}
	return etcd.await(ctx, func(ctx context.Context) error { return dial(ctx, clients) })
}

// Storage returns the address of the cluster's etcd and the prefix of its keys, for a restore that keeps UIDs.
func (c *Cluster) Storage() (url, prefix string) { return c.fleet.etcdURL, "/" + c.Name }

// StartControllers starts the controllers of a spoke that was started with NoControllers.
func (s *Spoke) StartControllers(ctx context.Context, controllers []string) error {
	return s.startControllers(ctx, controllers)
}

// Stop ends every process, node and proxy of the fleet and removes its files, unless FLEET_KEEP is
// set. It may be called more than once.
func (f *Fleet) Stop() error {
	f.mu.Lock()
	cleanups := f.cleanups
	f.cleanups, f.stopped = nil, true
	f.mu.Unlock()

	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
	if os.Getenv(keepVariable) != "" {
		fmt.Fprintln(os.Stderr, "The fleet's logs are kept in", f.Dir)
		return nil
	}
	if err := os.RemoveAll(f.Dir); err != nil {
		return fmt.Errorf("removing the fleet's folder: %w", err)
	}
	return nil
}

// own hands a cleanup to Stop, or runs it now if Stop has already passed.
func (f *Fleet) own(cleanup func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.stopped {
		cleanup()
		return errors.New("the fleet has stopped")
	}
	f.cleanups = append(f.cleanups, cleanup)
	return nil
}

// Run starts a further program, which runs until Stop and logs to <its name>.log in Dir. It returns
// once ready succeeds, or at once if that is nil.
func (f *Fleet) Run(ctx context.Context, ready func(context.Context) error, path string, args ...string) error {
	p, err := f.run(command{path: path, args: args, log: filepath.Join(f.Dir, filepath.Base(path)+".log")})
	if err != nil || ready == nil {
		return err
	}
	return p.await(ctx, ready)
}

func (f *Fleet) run(c command) (*process, error) {
	p, err := c.start()
	if err != nil {
		return nil, err
	}
	return p, f.own(p.kill)
}
