package member

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/bespoke-agent/bespoke/hubclient"
	"github.com/bespoke-agent/bespoke/internal/credential"
	"github.com/bespoke-agent/bespoke/internal/inventory/hubtoken"
	"github.com/bespoke-agent/bespoke/internal/requeue"
)

// checkInterval bounds a wait, since a timer stands still while the machine is suspended. It is also the least time
// between two new tokens, which matters if the hub refuses those that it issues.
const checkInterval = time.Minute

// RenewerConfig is what a Renewer works with.
type RenewerConfig struct {
	ClusterName string
	Hub         *hubclient.Hub
	Kubeconfig  *rest.Config
	Tokens      *hubclient.Tokens
	Store       *hubtoken.Store
	Clock       clock.PassiveClock
	Log         logr.Logger
}

// Renewer replaces a token from `kubectl bespoke join` at half its life, and stores the new one. It tells when any
// credential for the hub ends.
type Renewer struct {
	config  RenewerConfig
	changed signal

	// Only Load and Run use the fields down to unsaved.
	loads, requests, saves attempts
	loaded                 bool
	// issued is the last token that this Renewer got, at the time received by its own clock.
	issued   credential.Token
	received time.Time
	unsaved  bool

	mu     sync.Mutex
	stored credential.Token
	// failing says that the last attempt to get or to store a token failed, or that the store is forbidden.
	failing bool
}

// NewRenewer sends no request.
func NewRenewer(config RenewerConfig) *Renewer {
	return &Renewer{
		config: config, changed: make(signal, 1),
		loads:    attempts{log: config.Log, task: "read the stored token for the hub"},
		requests: attempts{log: config.Log, task: "renew the token for the hub"},
		saves:    attempts{log: config.Log, task: "store the renewed token for the hub"},
	}
}

// HubChanged has the ManagedCluster and the connection looked at again.
func (r *Renewer) HubChanged() { r.changed.send() }

// Load puts the stored token to use, if the kubeconfig's is one that gets renewed. It is called before Run, which
// tries again if it has failed.
func (r *Renewer) Load(ctx context.Context) {
	if r.config.Tokens.Configured().FromJoin(r.config.ClusterName) {
		r.load(ctx, new(requeue.Schedule))
	}
}

// Run renews until the context ends.
func (r *Renewer) Run(ctx context.Context) {
	for {
		var next requeue.Schedule
		next.Within(checkInterval)
		if r.config.Tokens.Configured().FromJoin(r.config.ClusterName) {
			r.sync(ctx, &next)
		}
		after, _ := next.After()
		select {
		case <-ctx.Done():
			return
		case <-r.changed:
		case <-time.After(after):
		}
	}
}

func (r *Renewer) sync(ctx context.Context, next *requeue.Schedule) {
	joined := isJoined(r.config.Hub, r.config.Tokens)
	// A cluster that isn't joined stores nothing, so its store matters only if the kubeconfig's token doesn't work.
	if !r.loaded && (joined || !r.config.Hub.Connected()) {
		r.load(ctx, next)
	}
	if joined && r.config.Hub.Connected() {
		r.renew(ctx, next)
	}
	if r.unsaved {
		r.save(ctx, next)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failing = !r.loaded || r.requests.err != nil || r.saves.err != nil
}

func (r *Renewer) load(ctx context.Context, next *requeue.Schedule) {
	bearer, err := r.config.Store.Load(ctx)
	r.loaded = err == nil
	if err != nil {
		next.Within(r.loads.fail(ctx, err))
		return
	}
	r.loads.succeed()
	stored := credential.ParseToken(bearer)
	r.setStored(stored)
	if !r.issued.Ends() {
		r.config.Tokens.Use(stored)
	}
}

func (r *Renewer) renew(ctx context.Context, next *requeue.Schedule) {
	current := r.config.Tokens.Current()
	due := current.RenewAt()
	if current.Bearer() == r.issued.Bearer() {
		// This holds whatever the hub's clock says.
		due = r.received.Add(current.Lifetime() / 2)
	} else if earliest := r.received.Add(checkInterval); due.Before(earliest) {
		due = earliest
	}
	if left := due.Sub(r.config.Clock.Now()); left > 0 {
		r.requests.succeed()
		next.Within(left)
		return
	}
	token, err := r.config.Hub.RequestToken(ctx, max(r.config.Tokens.Configured().Lifetime(), credential.MinLifetime))
	if err != nil {
		next.Within(r.requests.fail(ctx, err))
		return
	}
	r.requests.succeed()
	r.issued, r.received, r.unsaved = token, r.config.Clock.Now(), true
	r.config.Tokens.Use(token)
	r.config.Log.Info("Renewed the token for the hub", "expires", token.Expires.UTC().Format(time.RFC3339))
}

func (r *Renewer) save(ctx context.Context, next *requeue.Schedule) {
	if err := r.config.Store.Save(ctx, r.issued.Bearer()); err != nil {
		next.Within(r.saves.fail(ctx, err))
		return
	}
	r.saves.succeed()
	r.unsaved = false
	r.setStored(r.issued)
}

func (r *Renewer) setStored(token credential.Token) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stored = token
}

// Expiry tells of the credential that the agent would have after a restart, unless that is not known to end.
func (r *Renewer) Expiry() (expiry credential.Expiry, ends bool) {
	now, kubeconfig, token := r.config.Clock.Now(), r.config.Kubeconfig, r.config.Tokens.Configured()
	// Whoever provides a file may be rotating it. What is in the kubeconfig itself stays as it is.
	validity, renewable := token.Validity, kubeconfig.BearerTokenFile != ""
	switch {
	case token.FromJoin(r.config.ClusterName):
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.stored.Supersedes(token, now) && !r.config.Tokens.Refused(r.stored) {
			validity = r.stored.Validity
		}
		renewable = !r.failing && isJoined(r.config.Hub, r.config.Tokens)
	case token.Bearer() != "":
	case len(kubeconfig.CertData) > 0:
		validity = credential.ParseCertificate(kubeconfig.CertData)
	case kubeconfig.CertFile != "":
		text, _ := os.ReadFile(kubeconfig.CertFile) // a file that can't be read tells no end
		validity, renewable = credential.ParseCertificate(text), true
	}
	return validity.Expiry(renewable, now), validity.Ends()
}
