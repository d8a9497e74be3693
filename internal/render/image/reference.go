// Package image rewrites the image references in a workload's containers.
package image

import (
	// A digest is valid only if its hash function is linked in.
	_ "crypto/sha256"
	_ "crypto/sha512"
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

const (
	dockerHub = "docker.io"
	// placeholder completes a registry or a prefix to a repository, which is all that the library parses.
	placeholder = "/x/x"
)

// source is what an entry's from matches.
type source struct {
	// prefix matches itself and what lies below it.
	prefix string
	// official matches only itself: docker.io/nginx is both a prefix and short for docker.io/library/nginx.
	official string
}

func parseSource(from string) (source, error) {
	from = strings.TrimSuffix(from, "/")
	named, err := reference.ParseNormalizedNamed(from + placeholder)
	if err != nil {
		return source{}, fmt.Errorf("%.200q is not a registry or a repository without tag and digest: %w", from, err)
	}
	prefix := strings.TrimSuffix(named.Name(), placeholder)
	path, onHub := strings.CutPrefix(prefix, dockerHub+"/")
	switch {
	case !onHub || strings.Contains(path, "/"):
		return source{prefix: prefix}, nil
	case path == from:
		// "nginx" must not match nginx/nginx-ingress.
		return source{official: dockerHub + "/library/" + path}, nil
	}
	return source{prefix: prefix, official: dockerHub + "/library/" + path}, nil
}

// match returns the part of a normalised repository that follows the source.
func (s source) match(repository string) (rest string, ok bool) {
	if repository == s.official {
		return "", true
	}
	rest, ok = strings.CutPrefix(repository, s.prefix)
	return rest, ok && (rest == "" || rest[0] == '/')
}

// target is what an entry puts in an image's place. Empty parts are kept as they were.
type target struct {
	to, tag, digest string
}

func (t target) rewrite(image, rest string) (string, error) {
	repository, version := splitVersion(image)
	if t.to != "" {
		repository = strings.TrimSuffix(t.to, "/") + rest
	}
	// A new tag beside the old digest would change nothing, so either one replaces both.
	if t.tag != "" || t.digest != "" {
		version = ""
	}
	if t.tag != "" {
		version = ":" + t.tag
	}
	if t.digest != "" {
		version += "@" + t.digest
	}
	rewritten := repository + version
	if _, err := reference.ParseNormalizedNamed(rewritten); err != nil {
		return "", fmt.Errorf("%.300q is not a valid image: %w", rewritten, err)
	}
	if parsed, _ := splitVersion(rewritten); parsed != repository || strings.Contains(t.tag, "@") {
		return "", fmt.Errorf("%.300q mixes up to, tag and digest", rewritten)
	}
	return rewritten, nil
}

// splitVersion cuts a valid reference before its tag or digest, keeping the spelling of both parts.
func splitVersion(image string) (repository, version string) {
	name := strings.LastIndex(image, "/") + 1
	if i := strings.IndexAny(image[name:], ":@"); i >= 0 {
		return image[:name+i], image[name+i:]
	}
	return image, ""
}
