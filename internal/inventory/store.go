// Package inventory keeps the AppliedManifestWorks: for each work, the objects that it has on the
// spoke, and the record that lets a restarted agent carry on without moving anything.
package inventory

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	workv1 "open-cluster-management.io/api/work/v1"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/kube"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/mirror"
	"github.com/bespoke-agent/bespoke/internal/tier"
)

const (
	requestTimeout = 30 * time.Second
	// Kind is the kind of the owner reference on applied objects.
	Kind = "AppliedManifestWork"
)

// Item is one object in an inventory. Without a UID it is an intent: the object may or may not exist.
type Item struct {
	Version string
	UID     types.UID
}

// Sheet is an AppliedManifestWork as it was read. It must not be changed.
type Sheet struct {
	metav1.ObjectMeta
	Spec          workv1.AppliedManifestWorkSpec
	EvictionStart *metav1.Time
	Items         map[manifest.Key]Item
	Record        Record
}

// Owner returns the reference that marks an object as this sheet's.
func (s *Sheet) Owner() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: workv1.GroupVersion.String(), Kind: Kind, Name: s.Name, UID: s.UID}
}

// Store is the spoke's AppliedManifestWorks.
type Store struct {
	identity Identity
	log      logr.Logger
	api      kube.Collection
	sheets   *mirror.Mirror[*Sheet]
	// formerIDs are those that the agent had while the hub had other addresses.
	formerIDs atomic.Pointer[[]string]

	mu sync.Mutex
	// names holds the names of each work's sheets, and works the reverse.
	names map[string][]string
	works map[string]string
	// away has the names of the sheets that have been Away.
	away map[string]bool
}

// NewStore returns a Store that calls changed for the work of each sheet that another writer changes.
func NewStore(log logr.Logger, config *rest.Config, identity Identity, changed func(work string)) (*Store, error) {
	client, err := kube.NewClient(config, requestTimeout)
	if err != nil {
		return nil, fmt.Errorf("spoke client: %w", err)
	}
	api := client.Collection(schema.GroupVersion(workv1.GroupVersion).WithResource("appliedmanifestworks"), "")
	s := &Store{identity: identity, log: log, api: api, names: map[string][]string{}, works: map[string]string{}, away: map[string]bool{}}
	s.sheets = mirror.New(mirror.Config[*Sheet]{
		Client: client.REST, Path: api.Path(), Decode: s.decode,
		Changed: func(name types.NamespacedName) { changed(s.unindex(name.Name)) },
		Synced: func(err error) {
			if apierrors.IsNotFound(err) {
				log.Info("The cluster lacks the AppliedManifestWork CRD; install the bespoke-agent chart with installCRD=Always")
			} else if err != nil {
				log.Info("Cannot read AppliedManifestWorks; retrying", "cause", err.Error())
			}
		},
	})
	return s, nil
}

// Run follows the sheets until the context ends.
func (s *Store) Run(ctx context.Context) { s.sheets.Run(ctx) }

// Err is nil while the sheets are being followed.
func (s *Store) Err() error { return s.sheets.Err() }

// All returns the sheets of every agent.
func (s *Store) All() []*Sheet { return s.sheets.List() }

// Away returns this agent's sheets whose works the hub deleted while the cluster was away.
func (s *Store) Away() []*Sheet {
	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.away))
	s.mu.Unlock()
	var sheets []*Sheet
	for _, name := range names {
		if sheet := s.get(name); sheet != nil && sheet.Record.Away && s.Ours(sheet) {
			sheets = append(sheets, sheet)
		}
	}
	return sheets
}

// WorkOf returns the name of the work behind an owner, or "" unless that is one of this agent's sheets.
func (s *Store) WorkOf(owner metav1.OwnerReference) string {
	if sheet := s.get(owner.Name); sheet != nil && s.Ours(sheet) {
		return sheet.Spec.ManifestWorkName
	}
	return ""
}

// IsCurrent reports whether the sheet is for a work on the present hub.
func (s *Store) IsCurrent(sheet *Sheet) bool {
	return sheet.Name == s.nameFor(sheet.Spec.ManifestWorkName)
}

// Current returns the sheet of a work on the present hub, whichever agent wrote it, or nil.
func (s *Store) Current(work string) *Sheet { return s.get(s.nameFor(work)) }

// Of returns this agent's sheets for works of this name, from any hub, the newest first.
func (s *Store) Of(work string) []*Sheet {
	s.mu.Lock()
	names := slices.Clone(s.names[work])
	s.mu.Unlock()
	var sheets []*Sheet
	for _, name := range names {
		if sheet := s.get(name); sheet != nil && s.Ours(sheet) {
			sheets = append(sheets, sheet)
		}
	}
	slices.SortFunc(sheets, func(a, b *Sheet) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return sheets
}

// Latest returns the sheet that tells how a work last stood: the current one or, after a move to
// another hub, the one from before. It is nil if there is none.
func (s *Store) Latest(work string) *Sheet {
	if current := s.Current(work); current != nil {
		return current
	}
	for _, sheet := range s.Of(work) {
		if sheet.DeletionTimestamp == nil {
			return sheet
		}
	}
	return nil
}

// Superseded reports whether a sheet is from an earlier hub, and its work has had a later one since.
func (s *Store) Superseded(sheet *Sheet) bool {
	latest := s.Latest(sheet.Spec.ManifestWorkName)
	return latest != nil && latest.UID != sheet.UID
}

// With returns the sheets that go by a name: those of Of and, if the work is on the hub, the current one
// even if another agent wrote it. The current one comes first.
func (s *Store) With(work string, onHub bool) []*Sheet {
	sheets := slices.DeleteFunc(s.Of(work), s.IsCurrent)
	if current := s.Current(work); current != nil && (onHub || s.Ours(current)) {
		sheets = slices.Insert(sheets, 0, current)
	}
	return sheets
}

func (s *Store) nameFor(work string) string { return s.identity.HubHash + "-" + work }

func (s *Store) get(name string) *Sheet {
	sheet, _ := s.sheets.Get(types.NamespacedName{Name: name})
	return sheet
}

// unindex returns the work of a sheet, and forgets the pair if the sheet is gone.
func (s *Store) unindex(name string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	work := s.works[name]
	if s.get(name) == nil {
		delete(s.works, name)
		delete(s.away, name)
		if s.names[work] = slices.DeleteFunc(s.names[work], func(n string) bool { return n == name }); len(s.names[work]) == 0 {
			delete(s.names, work)
		}
	}
	return work
}

func (s *Store) decode(raw []byte, _ *Sheet) (*Sheet, error) {
	var applied workv1.AppliedManifestWork
	if err := mirror.Unmarshal(raw, &applied); err != nil {
		return nil, fmt.Errorf("decode AppliedManifestWork: %w", err)
	}
	applied.ManagedFields = nil
	sheet := &Sheet{ObjectMeta: applied.ObjectMeta, Spec: applied.Spec, EvictionStart: applied.Status.EvictionStartTime, Items: map[manifest.Key]Item{}}
	for _, r := range applied.Status.AppliedResources {
		sheet.Items[manifest.Key(r.ResourceIdentifier)] = Item{Version: r.Version, UID: types.UID(r.UID)}
	}
	text, recorded := applied.Annotations[RecordKey]
	var err error
	if sheet.Record, err = decodeRecord(text); err != nil {
		if recorded {
			s.log.Error(err, "Rebuilding an unreadable record from the inventory", "appliedManifestWork", sheet.Name)
		}
		// OCM's agent keeps no record. Whatever it lists, it holds.
		sheet.Record = Record{Tier: v1alpha1.DefaultTier, Notes: map[ID]Note{}}
		for key := range sheet.Items {
			sheet.Record.Notes[IDOf(key)] = Note{Standing: tier.Holds}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if sheet.Record.Away {
		s.away[sheet.Name] = true
	}
	if work := sheet.Spec.ManifestWorkName; !slices.Contains(s.names[work], sheet.Name) {
		s.names[work], s.works[sheet.Name] = append(s.names[work], sheet.Name), work
	}
	return sheet, nil
}

// Delete starts the deletion of a sheet, and returns the sheet if it lingers.
func (s *Store) Delete(ctx context.Context, sheet *Sheet) (*Sheet, error) {
	if sheet.DeletionTimestamp != nil {
		return sheet, nil
	}
	sent := s.sheets.Now()
	raw, err := s.api.Delete(sheet.Name, sheet, nil).Do(ctx)
	if err != nil {
		return nil, fmt.Errorf("delete the AppliedManifestWork: %w", err)
	}
	var gone metav1.Status
	if json.Unmarshal(raw, &gone) == nil && gone.Kind == "Status" && gone.Details != nil {
		s.sheets.ObserveDeleted(types.NamespacedName{Name: sheet.Name}, gone.Details.UID)
		return nil, nil
	}
	return s.sheets.Observe(raw, sent)
}

// Finish removes the finalizer of a sheet that is being deleted.
func (s *Store) Finish(ctx context.Context, sheet *Sheet) error {
	others := slices.DeleteFunc(slices.Clone(sheet.Finalizers), func(f string) bool { return f == workv1.AppliedManifestWorkFinalizer })
	if len(others) == len(sheet.Finalizers) {
		return nil
	}
	_, err := s.patch(ctx, sheet, patch{Metadata: kube.Metadata{Finalizers: &others}})
	if err != nil && !kube.Gone(err) {
		return fmt.Errorf("remove the AppliedManifestWork's finalizer: %w", err)
	}
	if len(others) == 0 {
		s.sheets.ObserveDeleted(types.NamespacedName{Name: sheet.Name}, sheet.UID)
	}
	return nil
}

// patch is a merge patch on an AppliedManifestWork.
type patch struct {
	Metadata kube.Metadata                   `json:"metadata"`
	Spec     *workv1.AppliedManifestWorkSpec `json:"spec,omitempty"`
	Status   *statusPatch                    `json:"status,omitempty"`
}

type statusPatch struct {
	AppliedResources  []workv1.AppliedManifestResourceMeta `json:"appliedResources"`
	EvictionStartTime *metav1.Time                         `json:"evictionStartTime"`
}

func listOf(items map[manifest.Key]Item) []workv1.AppliedManifestResourceMeta {
	keys := slices.SortedFunc(maps.Keys(items), func(a, b manifest.Key) int {
		// OCM sorts by version before resource.
		if a.Group == b.Group && items[a].Version != items[b].Version {
			return slices.Compare([]byte(items[a].Version), []byte(items[b].Version))
		}
		return a.Compare(b)
	})
	var list []workv1.AppliedManifestResourceMeta
	for _, key := range keys {
		list = append(list, workv1.AppliedManifestResourceMeta{
			ResourceIdentifier: workv1.ResourceIdentifier(key), Version: items[key].Version, UID: string(items[key].UID),
		})
	}
	return list
}

// patch fails with a conflict unless the sheet is still as it was read.
func (s *Store) patch(ctx context.Context, sheet *Sheet, body patch, subresource ...string) (*Sheet, error) {
	body.Metadata.UID, body.Metadata.ResourceVersion = sheet.UID, sheet.ResourceVersion
	return kube.Observe(ctx, s.api.Patch(sheet.Name, types.MergePatchType, body, subresource...).WithoutWarnings(), s.sheets)
}
