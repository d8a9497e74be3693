package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Input is what one -f or -k names.
type Input struct {
	Path      string
	Kustomize bool
}

// Checkouts are the documents of two versions of the same files.
type Checkouts struct {
	Old, New []Document
	// Notes name the inputs that only one version has, or that aren't compared.
	Notes []string
}

// ReadCheckouts reads the inputs, and their old version in a folder. If the folder is another checkout of the working
// directory, the old version is at the same paths in it. Otherwise it is all that the folder has.
func ReadCheckouts(old string, inputs []Input, stdin io.Reader) (*Checkouts, error) {
	info, err := os.Stat(old)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist", old)
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file; --from takes a folder", old)
	}
	r := &checkoutReader{old: old, oldInfo: info, stdin: stdin}
	if r.isCheckout(inputs) {
		for _, input := range inputs {
			if err := r.readPair(input); err != nil {
				return nil, err
			}
		}
		return &r.Checkouts, nil
	}
	for _, input := range inputs {
		if err := r.add(&r.New, input); err != nil {
			return nil, err
		}
	}
	return &r.Checkouts, r.add(&r.Old, Input{Path: old, Kustomize: hasKustomization(old)})
}

type checkoutReader struct {
	Checkouts
	old     string
	oldInfo fs.FileInfo
	stdin   io.Reader
}

// counterpart returns an input's path in the old checkout, or "" for one outside the working directory.
func (r *checkoutReader) counterpart(input Input) string {
	path := input.Path
	if here, err := os.Getwd(); err == nil && filepath.IsAbs(path) {
		path, _ = filepath.Rel(here, path) // without a result, the path is outside
	}
	if input.Path == "-" || !filepath.IsLocal(path) {
		return ""
	}
	return filepath.Join(r.old, path)
}

func (r *checkoutReader) isCheckout(inputs []Input) bool {
	return slices.ContainsFunc(inputs, func(input Input) bool {
		path := r.counterpart(input)
		// A checkout lacks all of the paths if the change adds them.
		return path != "" && (exists(path) || exists(".git") && exists(filepath.Join(r.old, ".git")))
	})
}

func (r *checkoutReader) readPair(input Input) error {
	old := Input{Path: r.counterpart(input), Kustomize: input.Kustomize}
	switch {
	case input.Path == "-":
		return fmt.Errorf("standard input has no old version in %s; write it to a file in each checkout", r.old)
	case old.Path == "":
		var both []Document
		err := r.add(&both, input)
		r.Old, r.New = append(r.Old, both...), append(r.New, both...)
		r.Notes = append(r.Notes, input.Path+" is outside the working directory, so it counts for both versions")
		return err
	case !exists(old.Path):
		r.Notes = append(r.Notes, old.Path+" does not exist, so all of "+input.Path+" counts as new")
		return r.add(&r.New, input)
	case !exists(input.Path):
		r.Notes = append(r.Notes, input.Path+" does not exist, so all of "+old.Path+" counts as removed")
		return r.add(&r.Old, old)
	}
	if err := r.add(&r.New, input); err != nil {
		return err
	}
	// The change may be the one that brings in kustomize, or drops it.
	old.Kustomize = hasKustomization(old.Path)
	return r.add(&r.Old, old)
}

// add takes an input without objects, since a change may remove the last one or add the first.
func (r *checkoutReader) add(documents *[]Document, input Input) (err error) {
	var found []Document
	if input.Kustomize {
		found, err = Kustomize(input.Path)
	} else {
		found, err = read(input.Path, r.stdin, r.skips)
	}
	if errors.Is(err, ErrEmpty) {
		r.Notes = append(r.Notes, err.Error())
		return nil
	}
	*documents = append(*documents, found...)
	return err
}

// skips leaves out a repository's own files, such as .github, and an old checkout that lies inside the new one.
func (r *checkoutReader) skips(path string) bool {
	info, err := os.Stat(path)
	return strings.HasPrefix(filepath.Base(path), ".") || err == nil && os.SameFile(info, r.oldInfo)
}

// exists leaves any other error to the reading of the path.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
