package render

import (
	"fmt"
	"slices"

	"github.com/bespoke-agent/bespoke/internal/bundle"
	"github.com/bespoke-agent/bespoke/internal/manifest"
)

// Fetched is what a caller has read or run for a render, which does no I/O itself. It starts empty: Work returns a
// *NeededError for what it lacks, and the caller adds that and calls again.
type Fetched struct {
	// Version is the cluster's Kubernetes version, such as v1.34.3.
	Version string
	// VersionUnknown says that the spoke can't be asked for it. Expressions then give a placeholder.
	VersionUnknown bool
	// Values has ConfigMaps and Secrets of the spoke.
	Values map[manifest.Key]Value
	// Sources has what came of each source, by its Digest.
	Sources map[string]Expanded
}

// Value is what came of reading a ConfigMap or a Secret.
type Value struct {
	Data map[string]string
	// Missing says that the object doesn't exist, and Err why it can't be read.
	Missing bool
	Err     error
	// Unknown says that the spoke can't be asked. Expressions that read the value then give a placeholder.
	Unknown bool
}

// Expanded is what came of pulling or rendering a source. One field is set.
type Expanded struct {
	Expansion *bundle.Expansion
	Err       error
}

// NeededError says what a render lacks in Input.Fetched. More may be needed once that is there.
type NeededError struct {
	Version bool
	Values  []manifest.Key
	// Source is set only if nothing else is.
	Source *bundle.Source
}

func (e *NeededError) Error() string {
	switch {
	case e.Source != nil:
		return "Bundle " + e.Source.Bundle + " has yet to be expanded"
	case len(e.Values) > 0:
		return e.Values[0].String() + " has yet to be read"
	}
	return "the cluster's version has yet to be read"
}

// ValueError reports a value that is missing or can't be read.
type ValueError struct {
	Name string
	Key  manifest.Key
	// Err is nil for an object that is missing.
	Err error
}

func (e *ValueError) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("value %s: %s does not exist on the cluster; create it there, or make the value optional", e.Name, e.Key)
	}
	return fmt.Sprintf("value %s: %s can't be read: %v", e.Name, e.Key, e.Err)
}

func (e *ValueError) Unwrap() error { return e.Err }

// SourceError reports an artifact that can't be pulled, or a chart that can't be rendered.
type SourceError struct {
	// Rules are those that selected the Bundle.
	Rules []RuleID
	Err   error
}

func (e *SourceError) Error() string { return e.Err.Error() }

func (e *SourceError) Unwrap() error { return e.Err }

// needs returns a *NeededError for what the steps read and the caller has yet to fetch, or nil.
func (f Fetched) needs(steps []*step) error {
	var needed NeededError
	for _, step := range steps {
		needed.Version = needed.Version || step.readsVersion && f.Version == "" && !f.VersionUnknown
		for _, value := range step.values {
			if _, fetched := f.Values[value.key]; !fetched && !slices.Contains(needed.Values, value.key) {
				needed.Values = append(needed.Values, value.key)
			}
		}
	}
	if len(needed.Values)+len(f.Values) > maxWorkValues {
		return fmt.Errorf("the work's rules pass the limit of %d ConfigMaps and Secrets that they read", maxWorkValues)
	}
	if !needed.Version && len(needed.Values) == 0 {
		return nil
	}
	return &needed
}
