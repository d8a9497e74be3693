package spoke

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/bespoke-agent/bespoke/apply/fields"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/wake"
)

// Overlay has the objects that a dry run has read and written. It is safe for concurrent use.
type Overlay struct {
	cluster    *Objects
	kinds      *Kinds
	dependents *wake.Index

	mu      sync.Mutex
	entries map[manifest.Key]*overlaid
	writes  int
}

// overlaid is one object. Its versions are JSON, and nil if it is absent.
type overlaid struct {
	// stored is what the cluster has, now what the dry run has made of it, and last the latest version that was written.
	stored, now, last []byte
	version           string
	uid               types.UID
	// created says that the cluster doesn't have the present object, and unproven that it doesn't have its body.
	written, created, unproven bool
	unchecked                  string
}

// Effect is what a dry run has made of an object.
type Effect struct {
	Key manifest.Key
	// Before and After are nil if the object is absent. Last is the latest version that was written, if any was.
	Before, After, Last *unstructured.Unstructured
	// Unchecked says why the server couldn't be asked whether it accepts the object.
	Unchecked string
}

func encode(object *unstructured.Unstructured) []byte {
	if object == nil {
		return nil
	}
	raw, _ := json.Marshal(object.Object) // it came from JSON
	return raw
}

func decodeOrNil(raw []byte) *unstructured.Unstructured {
	if raw == nil {
		return nil
	}
	object, _ := decode(raw) // encode made it
	return object
}

func (v *Overlay) entry(key manifest.Key) (e overlaid, known bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if found := v.entries[key]; found != nil {
		return *found, true
	}
	return e, false
}

func (v *Overlay) peek(ref Ref) (live *unstructured.Unstructured, known bool) {
	e, known := v.entry(ref.Key)
	return decodeOrNil(e.now), known
}

func (v *Overlay) read(ref Ref, live *unstructured.Unstructured) {
	e := &overlaid{stored: encode(live)}
	if e.now = e.stored; live != nil {
		e.version, e.uid = live.GetResourceVersion(), live.GetUID()
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.entries[ref.Key] = cmp.Or(v.entries[ref.Key], e)
}

// forgetRead has an object read again, unless the dry run has written it.
func (v *Overlay) forgetRead(ref Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if e := v.entries[ref.Key]; e != nil && !e.written {
		delete(v.entries, ref.Key)
	}
}

// write stores an object, or its deletion if that is nil. It returns the object as a read would.
func (v *Overlay) write(ref Ref, object *unstructured.Unstructured, unchecked string) *unstructured.Unstructured {
	e, _ := v.entry(ref.Key)
	if object != nil {
		object = decodeOrNil(encode(object))
		stored := decodeOrNil(e.stored)
		e.created = object.GetUID() != e.uid
		e.unproven = e.created || !fields.SameBody(stored, object)
		if !e.unproven {
			// The status still speaks for it, though a Deployment's generation moves with its annotations.
			object.SetGeneration(stored.GetGeneration())
		}
		if current := decodeOrNil(e.now); current != nil {
			object.SetResourceVersion(current.GetResourceVersion())
		}
	}
	if bytes.Equal(encode(object), e.now) {
		return object
	}
	v.mu.Lock()
	v.writes++
	if object != nil {
		object.SetResourceVersion("dry-run-" + strconv.Itoa(v.writes))
		e.last = encode(object)
	}
	if e.now, e.written, e.unchecked = nil, true, cmp.Or(unchecked, e.unchecked); object != nil {
		e.now = e.last
	}
	v.entries[ref.Key] = &e
	v.mu.Unlock()
	if ref.IsCRD() && object != nil {
		v.kinds.assume(object)
	}
	v.dependents.Changed(wake.Object(ref.Key))
	return object
}

func (v *Overlay) written(key manifest.Key) bool {
	e, _ := v.entry(key)
	return e.written
}

func (v *Overlay) created(key manifest.Key) bool {
	e, _ := v.entry(key)
	return e.created
}

func (v *Overlay) storedVersion(key manifest.Key) string {
	e, _ := v.entry(key)
	return e.version
}

// Unproven reports whether the dry run has given an object a body that the cluster has never run. Without an Overlay, none has.
func (v *Overlay) Unproven(key manifest.Key) bool {
	if v == nil {
		return false
	}
	e, _ := v.entry(key)
	return e.unproven
}

// Lacks returns the object that the dry run has created, if the error of a request in a namespace is that it isn't there.
func (v *Overlay) Lacks(namespace string, err error) (key manifest.Key, lacks bool) {
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	if v == nil || !fromServer || !apierrors.IsNotFound(err) || status.ErrStatus.Details == nil {
		return key, false
	}
	details := status.ErrStatus.Details
	for _, key.Namespace = range []string{"", namespace} {
		// Some errors have the resource in the singular.
		for _, key.Resource = range []string{details.Kind, details.Kind + "s"} {
			if key.Group, key.Name = details.Group, details.Name; v.created(key) {
				return key, true
			}
		}
	}
	return manifest.Key{}, false
}

// Writes counts the writes that have changed something.
func (v *Overlay) Writes() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.writes
}

// Effects yields the objects that were written, in the order of their keys.
func (v *Overlay) Effects() iter.Seq[Effect] {
	v.mu.Lock()
	keys := slices.SortedFunc(maps.Keys(v.entries), manifest.Key.Compare)
	v.mu.Unlock()
	return func(yield func(Effect) bool) {
		for _, key := range keys {
			e, _ := v.entry(key)
			if e.written && !yield(Effect{key, decodeOrNil(e.stored), decodeOrNil(e.now), decodeOrNil(e.last), e.unchecked}) {
				return
			}
		}
	}
}

// listed returns an item of a list as the dry run has it, or nil if it was deleted.
func (v *Overlay) listed(key manifest.Key, item *unstructured.Unstructured) *unstructured.Unstructured {
	if v == nil {
		return item
	}
	key.Namespace, key.Name = item.GetNamespace(), item.GetName()
	if e, _ := v.entry(key); e.written {
		return decodeOrNil(e.now)
	}
	return item
}
