package document

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// The limits on sizes.
const (
	// MaxObjectBytes limits a patched object.
	MaxObjectBytes = 3 << 20
	// MaxWorkBytes limits a work after expansion.
	MaxWorkBytes = 32 << 20
)

// Parsing takes time and memory by the element, not by the byte, so a text within MaxWorkBytes can
// still be a bomb. These are several times what the largest real operators need.
const (
	maxDocuments        = 10_000
	maxElements         = 4_000_000
	maxDocumentElements = 500_000
	maxAliasBytes       = 8 << 20
)

// Parser reads text as people save it. Its limits hold for all the texts that it reads together, so
// that many small bombs are refused like one large one. The zero value is ready for use.
type Parser struct {
	// UniqueKeys refuses YAML that repeats a key. Otherwise the last one wins, as with kubectl.
	UniqueKeys bool
	// UniqueKind refuses only a repeated kind, which is the sign of two objects without --- between them.
	UniqueKind bool

	unzipped, documents, elements, aliasBytes int
}

// Gunzip decompresses text.
func (p *Parser) Gunzip(zipped []byte) ([]byte, error) {
	// The first pass only measures, so that a bomb takes no memory.
	size, err := gunzip(io.Discard, zipped, int64(MaxWorkBytes-p.unzipped)+1)
	p.unzipped += size
	if p.unzipped > MaxWorkBytes {
		return nil, fmt.Errorf("passes the limit of %d MiB for a work after expansion", MaxWorkBytes>>20)
	}
	if err != nil {
		return nil, fmt.Errorf("can't be decompressed: %w", err)
	}
	text := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	_, err = gunzip(text, zipped, int64(size))
	return text.Bytes(), err
}

func gunzip(to io.Writer, zipped []byte, limit int64) (int, error) {
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(to, io.LimitReader(reader, limit))
	return int(size), err
}

// Documents yields, as JSON, the documents in multi-document YAML or a stream of JSON values. It skips
// the empty ones and, unparsed, those that don't contain the word. The sequence goes on after a
// document that doesn't parse, and ends at any other error.
func (p *Parser) Documents(text []byte, word string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		p.elements += countElements(text)
		if p.elements > maxElements {
			yield(nil, fmt.Errorf("passes the limit of %d lines and elements", maxElements))
			return
		}
		decoded := transform.NewReader(bytes.NewReader(text), unicode.BOMOverride(transform.Nop))
		reader := utilyaml.NewYAMLReader(bufio.NewReader(decoded))
		for number := 1; ; number++ {
			section, err := reader.Read()
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil {
				yield(nil, fmt.Errorf("document %d: only a comment may follow --- on its line", number))
				return
			}
			documents, err := p.section(section, word)
			if err != nil {
				if !yield(nil, fmt.Errorf("document %d %w", number, err)) || p.documents > maxDocuments {
					return
				}
				continue
			}
			for _, document := range documents {
				if string(document) != "null" && !yield(document, nil) {
					return
				}
			}
		}
	}
}

// section parses the text between two separators.
func (p *Parser) section(text []byte, word string) ([][]byte, error) {
	if bytes.HasPrefix(text, []byte("---")) {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	if !bytes.Contains(text, []byte(word)) {
		return nil, p.count(nil)
	}
	// YAML is not quite a superset of JSON: it lacks streams and surrogate pairs, and rounds long integers.
	documents, isJSON := splitJSON(text)
	if !isJSON || len(documents) == 0 {
		if err := p.count(text); err != nil {
			return nil, err
		}
		document, err := p.fromYAML(text)
		return [][]byte{document}, err
	}
	for _, document := range documents {
		if err := p.count(document); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

func (p *Parser) count(document []byte) error {
	p.documents++
	if p.documents > maxDocuments {
		return fmt.Errorf("passes the limit of %d documents", maxDocuments)
	}
	if countElements(document) > maxDocumentElements {
		return fmt.Errorf("passes the limit of %d lines and elements in one document", maxDocumentElements)
	}
	return nil
}

func splitJSON(text []byte) (documents [][]byte, isJSON bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	for len(documents) <= maxDocuments {
		var document json.RawMessage
		if err := decoder.Decode(&document); err != nil {
			return documents, errors.Is(err, io.EOF)
		}
		documents = append(documents, document)
	}
	return documents, true
}

// countElements estimates, from above and without parsing, how many values a text holds.
func countElements(text []byte) int {
	count := 0
	for _, mark := range []string{"\n", ",", ":", "[", "{", "- ", "? ", "\u0085", "\u2028", "\u2029"} {
		count += bytes.Count(text, []byte(mark))
	}
	// A carriage return on its own is a line break too.
	return count + bytes.Count(text, []byte("\r")) - bytes.Count(text, []byte("\r\n"))
}
