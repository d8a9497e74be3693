// Package revisions keeps each work's last applied and last healthy revision on the spoke, compressed, in Secrets
// that the work's AppliedManifestWork owns.
package revisions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	workv1 "open-cluster-management.io/api/work/v1"
)

const (
	// format changes only with a migration: every release reads what earlier ones stored.
	format = "1"
	// maxDecodedBytes is well above the largest revision, and bounds what a damaged one can cost.
	maxDecodedBytes = 128 << 20
)

// Revision is a work as it was rendered for this cluster. Its types belong to the stored format.
type Revision struct {
	// ID is equal for revisions of equal content.
	ID string `json:"id"`
	// Name is what the work's record calls the revision, and Content stands for its objects in any order.
	Name    string `json:"name"`
	Content string `json:"content"`
	// Work has neither manifests nor a status.
	Work *workv1.ManifestWork `json:"work"`
	// Policy is the spec of the work's WorkPolicy, after all overrides.
	Policy     json.RawMessage `json:"policy,omitempty"`
	Expansions []Expansion     `json:"expansions,omitempty"`
	// Objects follow the rest, each on a line of its own.
	Objects []Object `json:"-"`
}

// Object is a render.Object.
type Object struct {
	Manifest json.RawMessage `json:"manifest"`
	Ordinal  int             `json:"ordinal"`
	// Pool is set for a node pool, and Source is then the name of the workload that it was split from.
	Pool      string    `json:"pool,omitempty"`
	Source    string    `json:"source,omitempty"`
	Reference Reference `json:"reference"`
	Rules     []Rule    `json:"rules,omitempty"`
}

// Reference is a render.Reference.
type Reference struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Tier int    `json:"tier"`
}

// Rule is a render.RuleID.
type Rule struct {
	Carrier string `json:"carrier,omitempty"`
	Set     string `json:"set"`
	Name    string `json:"name"`
}

// Expansion is a bundle.Expansion.
type Expansion struct {
	Key         string  `json:"key"`
	Digest      string  `json:"digest"`
	Revision    int     `json:"revision,omitempty"`
	Regenerated int64   `json:"regenerated,omitempty"`
	Gzip        []byte  `json:"gzip"`
	Marks       []Marks `json:"marks,omitempty"`
	LookedUp    bool    `json:"lookedUp,omitempty"`
}

// Marks is a bundle.Marks.
type Marks struct {
	Template  string   `json:"template"`
	Random    []string `json:"random,omitempty"`
	Sensitive []string `json:"sensitive,omitempty"`
}

// encoder reuses its compressors, since each takes most of a megabyte.
type encoder struct{ idle sync.Pool }

// encode returns gzipped JSON lines.
func (e *encoder) encode(revision *Revision) ([]byte, error) {
	var zipped bytes.Buffer
	writer, _ := e.idle.Get().(*gzip.Writer)
	if writer == nil {
		writer, _ = gzip.NewWriterLevel(nil, 3) // the level is valid
	}
	writer.Reset(&zipped)
	defer e.idle.Put(writer)
	defer writer.Reset(nil)
	lines := json.NewEncoder(writer)
	lines.SetEscapeHTML(false)
	err := lines.Encode(revision)
	for i := 0; i < len(revision.Objects) && err == nil; i++ {
		err = lines.Encode(&revision.Objects[i])
	}
	if err = errors.Join(err, writer.Close()); err != nil {
		return nil, fmt.Errorf("encode the revision: %w", err)
	}
	return zipped.Bytes(), nil
}

func decode(zipped []byte) (*Revision, error) {
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: reader, N: maxDecodedBytes}
	lines, revision := json.NewDecoder(limited), &Revision{}
	if err := lines.Decode(revision); err != nil {
		return nil, err
	}
	for {
		var object Object
		switch err := lines.Decode(&object); {
		case limited.N == 0 || revision.Work == nil:
			return nil, errors.New("it is not a revision")
		case errors.Is(err, io.EOF):
			return revision, nil
		case err != nil:
			return nil, err
		}
		revision.Objects = append(revision.Objects, object)
	}
}
