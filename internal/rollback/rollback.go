// Package rollback works out what a work runs once its failed revision is replaced by the last healthy one.
package rollback

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-openapi/jsonpointer"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/bespoke-agent/bespoke/api/v1alpha1"
	"github.com/bespoke-agent/bespoke/internal/manifest"
	"github.com/bespoke-agent/bespoke/internal/render"
	"github.com/bespoke-agent/bespoke/internal/render/document"
)

// Input is the two revisions, and what the cluster has.
type Input struct {
	Failed *render.Result
	// Healthy is nil if that revision can no longer be read. It has Restored.
	Healthy *render.Result
	// Live has those of the healthy revision's objects that exist.
	Live map[manifest.Key]*unstructured.Unstructured
	// Taken are those that have passed to another work.
	Taken map[manifest.Key]bool
	// Adopted are the objects of the failed revision that the work has, and isn't known to have added to the cluster.
	Adopted map[manifest.Key]bool
}

// neverReverted is true of kinds whose earlier manifest could lose data, or run something again.
func neverReverted(key manifest.Key) bool {
	return key.IsCRD() || key.Is("jobs.batch") || key.Is("persistentvolumeclaims") || key.Is("persistentvolumes")
}

// Restore returns what the work is to run in place of the failed revision. Its policy and sets stay that revision's.
func Restore(in Input) (*render.Result, error) {
	restored := *in.Failed
	restored.Objects, restored.Omitted, restored.Entries = nil, nil, slices.Clone(in.Failed.Entries)
	restored.Restored = &render.Restored{Kept: map[manifest.Key]bool{}, Lost: in.Healthy == nil}
	for i := range restored.Entries {
		restored.Entries[i].Yields = nil
	}
	failed := map[manifest.Key]*render.Object{}
	for i, object := range in.Failed.Objects {
		if object.Err == nil {
			failed[object.Key] = &in.Failed.Objects[i]
		}
	}
	listed := map[manifest.Key]bool{}
	add := func(object render.Object, kept bool) {
		// The status lists objects by the manifests that the hub has now.
		object.Ordinal, object.Bundled = 0, true
		if now := failed[object.Key]; now != nil {
			object.Ordinal, object.Bundled, object.RandomChecksum = now.Ordinal, now.Bundled, now.RandomChecksum
		}
		restored.Objects, listed[object.Key], restored.Restored.Kept[object.Key] = append(restored.Objects, object), true, kept
	}
	if in.Healthy != nil {
		restored.Content, restored.Empty, restored.Restored.Configs = in.Healthy.Content, in.Healthy.Empty, in.Healthy.Restored.Configs
		restored.Restored.Tier = in.Healthy.Settings.Tier
		for _, object := range in.Healthy.Objects {
			if in.Taken[object.Key] || object.Hook != nil && failed[object.Key] != nil {
				continue
			}
			object, kept, err := restoreObject(object, failed[object.Key], in.Live[object.Key])
			if err != nil {
				return nil, err
			}
			add(object, kept)
		}
	}
	for _, object := range in.Failed.Objects {
		switch {
		case object.Err != nil || listed[object.Key]:
		case object.Hook != nil || neverReverted(object.Key) || in.Healthy == nil:
			add(object, true)
		case in.Adopted[object.Key] && !in.Taken[object.Key]:
			add(object, true)
			restored.Restored.Adopted = append(restored.Restored.Adopted, object.Key.String())
		}
	}
	return &restored, nil
}

func restoreObject(object render.Object, failed *render.Object, live *unstructured.Unstructured) (restored render.Object, kept bool, err error) {
	switch {
	case object.Hook != nil || object.Key.Is("jobs.batch"):
		return object, true, nil
	case live == nil:
		return object, false, nil
	case neverReverted(object.Key):
		return object, true, nil
	}
	fields, err := document.DecodeObject(object.JSON)
	if err != nil {
		return object, false, err
	}
	// Values that were generated anew belong together across objects, as a certificate and its CA do.
	number := live.GetAnnotations()[v1alpha1.RegeneratedKey]
	regenerated := number != document.Text(fields, "metadata", "annotations", v1alpha1.RegeneratedKey)
	if regenerated && !object.Key.Is("secrets") && !keepRandomFields(fields, failed) {
		return object, true, nil
	}
	if regenerated {
		document.Ensure(fields, "metadata", "annotations")[v1alpha1.RegeneratedKey] = number
	}
	if object.Key.Is("secrets") && keepGeneratedKeys(fields, live, regenerated) || object.Key.Is("statefulsets.apps") && keepClaimSizes(fields, live) || regenerated {
		object, err = object.WithContent(fields)
	}
	return object, false, err
}

// keepRandomFields puts the failed revision's random values in a manifest that has their fields. It reports false if it can't tell those.
func keepRandomFields(fields document.Fields, failed *render.Object) bool {
	if failed == nil || failed.Marks == nil {
		return false
	}
	regenerated, _ := document.DecodeObject(failed.JSON) // it was rendered
	for _, text := range failed.Marks.Random {
		pointer, err := jsonpointer.New(text)
		if err != nil {
			return false
		}
		value, _, failedErr := pointer.Get(regenerated)
		if _, _, err := pointer.Get(fields); err == nil && failedErr == nil {
			_, _ = pointer.Set(fields, value) // the field is there
		}
	}
	return true
}

// keepGeneratedKeys lets a key go back that the healthy revision generated too, unless it has been regenerated: its random
// part is the same in both, and the text around that may be the fault.
func keepGeneratedKeys(secret document.Fields, live *unstructured.Unstructured, regenerated bool) (changed bool) {
	keys, before := live.GetAnnotations()[v1alpha1.GeneratedKeysKey], document.Text(secret, "metadata", "annotations", v1alpha1.GeneratedKeysKey)
	if keys == "" {
		return false
	}
	changed = keys != before
	document.Ensure(secret, "metadata", "annotations")[v1alpha1.GeneratedKeysKey] = keys
	for key := range strings.SplitSeq(keys, ",") {
		if !regenerated && slices.Contains(strings.Split(before, ","), key) {
			continue
		}
		value, stated := document.Text(live.Object, "data", key), document.Text(secret, "data", key)
		if text, isText := document.At(secret, "stringData", key).(string); isText {
			stated = base64.StdEncoding.EncodeToString([]byte(text))
		}
		if value != "" && value != stated {
			delete(document.Object(secret, "stringData"), key)
			document.Ensure(secret, "data")[key], changed = value, true
		}
	}
	return changed
}

// keepClaimSizes keeps a volume that has grown from being asked to shrink, which would fail the whole StatefulSet.
func keepClaimSizes(set document.Fields, live *unstructured.Unstructured) (changed bool) {
	for _, template := range document.Objects(set, "spec", "volumeClaimTemplates") {
		requests := document.Object(template, "spec", "resources", "requests")
		stated, statedErr := resource.ParseQuantity(fmt.Sprint(requests["storage"]))
		for _, now := range document.Objects(live.Object, "spec", "volumeClaimTemplates") {
			size, err := resource.ParseQuantity(document.Text(now, "spec", "resources", "requests", "storage"))
			if statedErr == nil && err == nil && document.Text(now, "metadata", "name") == document.Text(template, "metadata", "name") && size.Cmp(stated) > 0 {
				requests["storage"], changed = size.String(), true
			}
		}
	}
	return changed
}
