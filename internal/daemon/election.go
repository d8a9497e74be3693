package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/client-go/transport"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/liveness"
)

// Leases reads the leases in the daemon's namespace.
type Leases struct {
	client coordinationclient.LeaseInterface
}

// Holder returns who holds a lease, or "" if nobody does.
func (l Leases) Holder(ctx context.Context, name string) (string, error) {
	lease, err := l.client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read the lease %s: %w", name, err)
	}
	holder, _ := liveness.Holder(lease, time.Now())
	return holder, nil
}

// election is one replica's part in the leader election.
type election struct {
	log     logr.Logger
	options *Options
	program Program
	leases  Leases
	lock    resourcelock.Interface
	lead    func(context.Context, transport.WrapperFunc) error
}

// elect alternates between standing by and leading, until the context ends or the program fails.
func elect(ctx context.Context, log logr.Logger, o *Options, config *rest.Config, program Program, lead func(context.Context, transport.WrapperFunc) error) error {
	config = rest.CopyConfig(config)
	// The lease must not queue behind the program's own requests.
	config.RateLimiter, config.QPS, config.Timeout = nil, -1, max(o.RenewDeadline/2, time.Second)
	client, err := coordinationclient.NewForConfig(config)
	if err != nil {
		return fmt.Errorf("lease client: %w", err)
	}
	host, _ := os.Hostname() // the UUID alone keeps identities apart
	e := &election{log: log, options: o, program: program, leases: Leases{client.Leases(o.Namespace)}, lead: lead, lock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: program.Lease}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{Identity: host + "_" + string(uuid.NewUUID()) + v1alpha1.LeaseHolderSuffix},
	}}
	for StandBy(ctx, log, o.RetryPeriod, e.rival) {
		if err := e.term(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (e *election) rival(ctx context.Context) (string, error) {
	if e.program.Rival == nil {
		return "", nil
	}
	return e.program.Rival(ctx, e.leases)
}

// term waits for the lease and leads until it is lost. The lease is given up only after the program
// has stopped, so that the next leader doesn't write beside this one.
func (e *election) term(ctx context.Context) error {
	leading, resign := context.WithCancel(ctx)
	defer resign()
	electing, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	lock := &watchedLock{Interface: e.lock, lost: resign, deadline: e.options.RenewDeadline}
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, ReleaseOnCancel: true,
		LeaseDuration: e.options.LeaseDuration, RenewDeadline: e.options.RenewDeadline, RetryPeriod: e.options.RetryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: resign,
			OnNewLeader: func(leader string) {
				if leader != lock.Identity() && leader != "" {
					e.log.Info("Standing by", "cause", leader+" holds the lease "+lock.Describe())
				}
			},
		},
	})
	if err != nil {
		withdraw()
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	defer withdraw()
	defer resign()
	running.Go(func() { elector.Run(electing) })
	running.Go(func() {
		for Pause(leading, e.options.RetryPeriod) {
			if why, _ := e.rival(leading); why != "" {
				resign()
			}
		}
	})
	select {
	case <-leading.Done():
		return nil
	case <-elected:
	}
	e.log.Info("Leading", "lease", lock.Describe())
	defer e.log.Info("No longer leading")
	return e.lead(leading, func(next http.RoundTripper) http.RoundTripper { return fence{next, lock} })
}

// watchedLock ends a term as soon as it reads that another replica holds the lease. The elector would
// go on trying to renew it, and leading, until its deadline.
type watchedLock struct {
	resourcelock.Interface
	lost     func()
	deadline time.Duration
	renewed  atomic.Pointer[time.Time]
	// taken says that a read since the last renewal found that this replica no longer holds the lease.
	taken atomic.Bool
}

func (l *watchedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.renewed.Load() != nil && record.HolderIdentity != l.Identity() {
		l.taken.Store(true)
		l.lost()
	}
	return record, raw, err
}

func (l *watchedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.Interface.Create)
}

func (l *watchedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.renew(ctx, record, l.Interface.Update)
}

func (l *watchedLock) renew(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	if record.HolderIdentity != l.Identity() {
		l.lost()
		// The elector reads the lease before it gives it up, and doesn't look at who holds it by then.
		if l.taken.Load() {
			return nil
		}
	}
	sent := time.Now()
	err := write(ctx, record)
	if err == nil && record.HolderIdentity == l.Identity() {
		l.renewed.Store(&sent)
		l.taken.Store(false)
	}
	return err
}

// fence refuses writes once the lease is overdue.
type fence struct {
	next http.RoundTripper
	lock *watchedLock
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet && time.Since(*f.lock.renewed.Load()) > f.lock.deadline {
		return nil, errors.New("the leader's lease is overdue")
	}
	return f.next.RoundTrip(request)
}
