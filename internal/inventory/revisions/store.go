package revisions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/bespoke-agent/bespoke/internal/kube"
)

const (
	requestTimeout = 30 * time.Second
	// listRetry is how soon a list that failed is sent again.
	listRetry = time.Second
)

// Config is what a Store works with.
type Config struct {
	Spoke *rest.Config
	// Namespace is the agent's own. If that is empty or Hosted is set, that of its service account on the spoke comes first.
	Namespace string
	Hosted    bool
	Log       logr.Logger
	// Changed is called when a work's State has. It must not block.
	Changed func(work string)
}

// Entry is a revision that a work has begun to apply.
type Entry struct {
	Work  string
	Owner metav1.OwnerReference
	ID    string
	// Healthy is remembered: a revision that has been healthy stays the last healthy one until another is.
	Healthy bool
	// Reported says that the work's status tells of a failure to store, so that a success changes its State too.
	Reported bool
	// Revision is called only if the revision has to be written.
	Revision func() *Revision
}

// Store writes revisions in the background, and reads them when asked. It keeps none in memory once it is written.
type Store struct {
	config  Config
	client  *kube.Client
	encoder encoder
	queue   workqueue.TypedRateLimitingInterface[string]

	// listing is held while the Secrets are first listed, and guards the fields down to listErr.
	listing   sync.Mutex
	namespace string
	listed    time.Time
	listErr   error

	mu sync.Mutex
	// index is nil until the Secrets have been listed. Its values are replaced, never changed.
	index  map[types.UID]*slots
	queued map[string]*backlog
}

// New returns a Store that writes nothing until it is Run.
func New(config Config) (*Store, error) {
	client, err := kube.NewConfirmingClient(config.Spoke, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("client for the store of revisions: %w", err)
	}
	return &Store{
		config: config, client: client, queued: map[string]*backlog{},
		queue: workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)),
	}, nil
}

// open lists the Secrets, unless that has been done.
func (s *Store) open(ctx context.Context) (secrets, error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	if s.listed.IsZero() || s.listErr != nil && time.Since(s.listed) >= listRetry {
		s.listErr = s.list(ctx)
		s.listed = time.Now()
	}
	if ctx.Err() != nil && s.listErr != nil {
		// That says nothing about the next caller's chances.
		s.listed = time.Time{}
	}
	return s.secrets(), s.listErr
}

func (s *Store) secrets() secrets {
	return secrets{api: s.client.Collection(corev1.SchemeGroupVersion.WithResource("secrets"), s.namespace), encoder: &s.encoder}
}

// Namespace returns the store's namespace. It may have to ask the spoke, once.
func (s *Store) Namespace(ctx context.Context) (string, error) {
	s.listing.Lock()
	defer s.listing.Unlock()
	err := s.findNamespace(ctx)
	return s.namespace, err
}

func (s *Store) findNamespace(ctx context.Context) (err error) {
	if s.namespace == "" && (s.config.Hosted || s.config.Namespace == "") {
		if s.namespace, err = accountNamespace(ctx, s.client); err != nil {
			return err
		}
	}
	// Too many may read the Secrets of the namespace default.
	s.namespace = cmp.Or(s.namespace, s.config.Namespace, metav1.NamespaceSystem)
	return nil
}

func (s *Store) list(ctx context.Context) error {
	if err := s.findNamespace(ctx); err != nil {
		return err
	}
	index, err := s.secrets().list(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.index = index
	return err
}

// slotsOf returns a copy of what is known of an AppliedManifestWork's Secrets.
func (s *Store) slotsOf(owner types.UID) slots {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index[owner] == nil {
		return slots{}
	}
	found := *s.index[owner]
	found.parts = slices.Clone(found.parts)
	return found
}

// Applied returns the last revision that an AppliedManifestWork has applied. It returns nil if there is none that
// can be used, and an error if it can't tell.
func (s *Store) Applied(ctx context.Context, owner types.UID) (*Revision, error) {
	return s.load(ctx, owner, false)
}

// Healthy is Applied for the last revision that was healthy.
func (s *Store) Healthy(ctx context.Context, owner types.UID) (*Revision, error) {
	return s.load(ctx, owner, true)
}

// EntriesFor returns an AppliedManifestWork's revisions as entries for another work. They lack only their Owner.
func (s *Store) EntriesFor(ctx context.Context, owner types.UID, heir string) (entries []Entry, err error) {
	for _, healthy := range []bool{true, false} {
		revision, err := s.load(ctx, owner, healthy)
		if err != nil {
			return nil, err
		}
		if revision != nil {
			revision.Work.Name = heir
			entries = append(entries, Entry{Work: heir, ID: revision.ID, Healthy: healthy, Revision: func() *Revision { return revision }})
		}
	}
	return entries, nil
}

func (s *Store) load(ctx context.Context, owner types.UID, healthy bool) (revision *Revision, err error) {
	if entry := s.unwritten(owner, healthy); entry != nil {
		return entry.Revision(), nil
	}
	secrets, err := s.open(ctx)
	found := s.slotsOf(owner)
	index, exists := found.latest(healthy)
	if err == nil && exists {
		revision, err = secrets.read(ctx, owner, index)
	}
	switch {
	case errors.Is(err, errDamaged):
		s.discard(owner, index, found.slot[index], err)
	case err != nil && !apierrors.IsForbidden(err):
		return nil, fmt.Errorf("read the store of revisions: %w", err)
	}
	return revision, nil
}

// discard empties a slot, so that the work's next pass writes it again.
func (s *Store) discard(owner types.UID, index int, damaged slot, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.index[owner] == nil || s.index[owner].slot[index] != damaged {
		return
	}
	next := *s.index[owner]
	next.slot[index], s.index[owner] = slot{exists: true}, &next
	s.config.Log.Info("Ignoring a stored revision", "work", next.work, "cause", cause.Error())
	s.config.Changed(next.work)
}

// Forget drops what is known of a work, but for the Secrets of the AppliedManifestWorks that it still has. The
// garbage collector deletes the others.
func (s *Store) Forget(work string, remaining []types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(remaining) == 0 {
		delete(s.queued, work)
	}
	maps.DeleteFunc(s.index, func(owner types.UID, found *slots) bool {
		return found.work == work && !slices.Contains(remaining, owner)
	})
}
