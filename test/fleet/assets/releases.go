package assets

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
)

const maxChecksumFile = 1 << 20

// binary is a program, and where its makers publish it.
type binary struct {
	name, url, checksumURL string
	// member is its path in the archive at url, or empty if url is the program itself.
	member    string
	linuxOnly bool
}

func (f Fetcher) kubernetes(name string) binary {
	url := fmt.Sprintf("%s/v%s/bin/linux/%s/%s", f.KubernetesReleases, KubernetesVersion, runtime.GOARCH, name)
	return binary{name: name, url: url, checksumURL: url + ".sha256", linuxOnly: true}
}

func (f Fetcher) etcd() binary {
	release := fmt.Sprintf("%s/v%s/", f.EtcdReleases, EtcdVersion)
	folder := fmt.Sprintf("etcd-v%s-linux-%s", EtcdVersion, runtime.GOARCH)
	return binary{name: Etcd, url: release + folder + ".tar.gz", checksumURL: release + "SHA256SUMS", member: path.Join(folder, Etcd), linuxOnly: true}
}

func (f Fetcher) helm() binary {
	url := fmt.Sprintf("%s/helm-v%s-%s.tar.gz", f.HelmReleases, HelmVersion, platform)
	return binary{name: Helm, url: url, checksumURL: url + ".sha256sum", member: path.Join(platform, Helm)}
}

func (f Fetcher) fromReleases(ctx context.Context, k kit, scratch, staged string) error {
	for _, b := range k.binaries {
		if b.linuxOnly && runtime.GOOS != "linux" {
			return fmt.Errorf("no release has %s for %s", b.name, runtime.GOOS)
		}
		downloaded, target := filepath.Join(scratch, "download"), filepath.Join(staged, b.name)
		err := f.download(ctx, b.url, b.checksumURL, downloaded)
		if err != nil {
			return err
		}
		if b.member == "" {
			err = os.Rename(downloaded, target)
		} else {
			err = extract(downloaded, b.member, target)
		}
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", path.Base(b.url), err)
		}
	}
	return nil
}

// download saves url at target, and fails unless it matches the checksum published at checksumURL.
func (f Fetcher) download(ctx context.Context, url, checksumURL, target string) error {
	fmt.Fprintln(f.Progress, "Fetching", url)
	want, err := publishedChecksum(ctx, checksumURL, path.Base(url))
	if err != nil {
		return err
	}
	body, err := get(ctx, url)
	if err != nil {
		return err
	}
	defer body.Close()
	hash := sha256.New()
	if err := writeExecutable(target, io.TeeReader(body, hash)); err != nil {
		return fmt.Errorf("downloading %s: %w", url, err)
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s has SHA-256 %s, but %s says %s", url, got, checksumURL, want)
	}
	return nil
}

// publishedChecksum reads either a bare digest, as Kubernetes publishes, or the output of
// sha256sum, as etcd and Helm do.
func publishedChecksum(ctx context.Context, url, name string) (string, error) {
	body, err := get(ctx, url)
	if err != nil {
		return "", err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, maxChecksumFile))
	if err != nil {
		return "", fmt.Errorf("downloading %s: %w", url, err)
	}
	for line := range strings.Lines(string(text)) {
		fields := strings.Fields(line)
		if len(fields) == 1 || len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return strings.ToLower(fields[0]), nil
		}
	}
	return "", fmt.Errorf("%s has no checksum for %s", url, name)
}

func get(ctx context.Context, url string) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("downloading %s: %s", url, response.Status), response.Body.Close())
	}
	return response.Body, nil
}

// extract writes one member of a gzipped tar archive to target.
func extract(archive, member, target string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it has no %s", member)
		}
		if err != nil {
			return err
		}
		if path.Clean(header.Name) == member {
			return writeExecutable(target, entries)
		}
	}
}
