package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
)

// Unmarshal decodes what a server sent, several times faster than encoding/json.
func Unmarshal[T any](raw []byte, into *T) error {
	return json.Unmarshal(raw, into, lenient(), json.WithUnmarshalers(json.UnmarshalFunc(unmarshalTime)))
}

// unmarshalTime takes every time that a CRD's schema lets through, which is more than Go parses. One that
// can't be read counts as long ago.
func unmarshalTime(raw []byte, into *metav1.Time) error {
	if string(raw) == "null" || into.UnmarshalJSON(bytes.ToUpper(raw)) == nil {
		return nil
	}
	*into = metav1.Unix(0, 0)
	return nil
}

// lenient takes all that a server may pass on from its clients, so that no object can break a watch.
func lenient() json.Options {
	return json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// item is an object of which only the identity has been parsed.
type item struct {
	metav1.PartialObjectMetadata
	raw []byte
}

func (i *item) name() types.NamespacedName {
	return types.NamespacedName{Namespace: i.Namespace, Name: i.Name}
}

func parseItem(raw []byte) (*item, error) {
	var head struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Namespace       string    `json:"namespace"`
			Name            string    `json:"name"`
			UID             types.UID `json:"uid"`
			ResourceVersion string    `json:"resourceVersion"`
		} `json:"metadata"`
	}
	if err := Unmarshal(raw, &head); err != nil {
		return nil, fmt.Errorf("decode object: %w", err)
	}
	parsed, meta := &item{raw: raw}, head.Metadata
	parsed.Namespace, parsed.Name, parsed.UID, parsed.ResourceVersion = meta.Namespace, meta.Name, meta.UID, meta.ResourceVersion
	parsed.Kind = head.Kind
	return parsed, nil
}

// setType adds the kind and version, which the items in a list of a built-in kind come without.
func (i *item) setType(list metav1.TypeMeta) error {
	if i.Kind != "" {
		return nil
	}
	kind, isList := strings.CutSuffix(list.Kind, "List")
	if !isList {
		return errors.New("the list doesn't say what kind its items are")
	}
	head, err := json.Marshal(metav1.TypeMeta{Kind: kind, APIVersion: list.APIVersion})
	if err == nil {
		i.raw = slices.Concat(head[:len(head)-1], []byte(","), i.raw[1:])
	}
	return err
}

// decodeList reads a list one item at a time.
func decodeList(body io.Reader, each func(*item, metav1.TypeMeta) error) (metav1.ListMeta, error) {
	var list struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta `json:"metadata"`
		Items    itemStream      `json:"items"`
	}
	list.Items.each = func(item *item) error { return each(item, list.TypeMeta) }
	// A reply that was cut short, or isn't a list, must not pass for a shorter list.
	err := json.UnmarshalRead(body, &list, lenient())
	if err == nil && !list.Items.found {
		err = errors.New("the reply is not a list")
	}
	return list.Metadata, err
}

// itemStream hands on the items of a list as they are read.
type itemStream struct {
	each  func(*item) error
	found bool
}

func (s *itemStream) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	s.found = true
	if opening, err := decoder.ReadToken(); err != nil || opening.Kind() == jsontext.KindNull {
		return err
	} else if opening.Kind() != jsontext.KindBeginArray {
		return errors.New("the items are not a list")
	}
	for decoder.PeekKind() != jsontext.KindEndArray {
		raw, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		parsed, err := parseItem(raw.Clone())
		if err != nil {
			return err
		}
		if err := s.each(parsed); err != nil {
			return err
		}
	}
	_, err := decoder.ReadToken()
	return err
}

// eventDecoder reads a watch stream into items.
type eventDecoder struct {
	body    io.Closer
	cancel  func()
	decoder *jsontext.Decoder
}

func newEventDecoder(body io.ReadCloser, cancel func()) eventDecoder {
	return eventDecoder{body: body, cancel: cancel, decoder: jsontext.NewDecoder(body, lenient())}
}

func (d eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.UnmarshalDecode(d.decoder, &event); errors.Is(err, io.EOF) {
		return "", nil, err
	} else if err != nil {
		// Not wrapped: the stream watcher takes a lost connection for the watch's regular end.
		return "", nil, fmt.Errorf("read event: %s", err.Error())
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, Unmarshal(event.Object, status)
	}
	parsed, err := parseItem(event.Object)
	return event.Type, parsed, err
}

func (d eventDecoder) Close() {
	_ = d.body.Close()
	d.cancel()
}
