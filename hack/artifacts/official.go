package main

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
	"slices"
	"strings"
	"time"

	"github.com/slipway-k8s/slipway/internal/release"
)

// official supplies each project's own release, checked against the checksum
// that is published beside it.
type official struct{ kubernetesURL, githubURL string }

func (o official) kubernetes(v release.Version) (part, error) {
	base := fmt.Sprintf("%s/release/%s/bin/linux/%s/", o.kubernetesURL, v, runtime.GOARCH)
	return part{
		name: "kubernetes-" + strings.TrimPrefix(v.String(), "v"), inputs: []string{base}, files: kubernetesBinaries,
		make: func(ctx context.Context, dir, _ string) error {
			for _, name := range kubernetesBinaries {
				if err := download(ctx, base+name, filepath.Join(dir, name)); err != nil {
					return err
				}
			}
			return nil
		},
	}, nil
}

func (o official) cniPlugins() part {
	url := fmt.Sprintf("%s/containernetworking/plugins/releases/download/v%s/cni-plugins-linux-%s-v%[2]s.tgz",
		o.githubURL, cniVersion, runtime.GOARCH)
	return part{
		name: "cni-plugins", inputs: []string{url}, files: release.CNIPlugins(),
		make: func(ctx context.Context, dir, work string) error {
			archive := filepath.Join(work, path.Base(url))
			if err := download(ctx, url, archive); err != nil {
				return err
			}
			if err := extract(archive, dir, release.CNIPlugins()); err != nil {
				return fmt.Errorf("unpack %s: %w", url, err)
			}
			return nil
		},
	}
}

// linter is built from source, which Go checks against its checksum database.
func (official) linter() part {
	install := []string{"go", "install", "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v" + linterVersion}
	return part{
		name: linter, inputs: append([]string{runtime.Version()}, install...), files: []string{linter},
		make: func(ctx context.Context, dir, _ string) error {
			return command{env: []string{"GOBIN=" + dir}, args: install}.run(ctx)
		},
	}
}

// download saves url as an executable file and checks it against url.sha256.
func download(ctx context.Context, url, file string) error {
	var want []byte
	err := fetch(ctx, url+".sha256", func(body io.Reader) error {
		line, err := io.ReadAll(io.LimitReader(body, 4096))
		if err != nil {
			return err
		}
		// The file's name may follow the checksum.
		sum, _, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		if want, err = hex.DecodeString(sum); err != nil || len(want) != sha256.Size {
			return errors.New("it holds no SHA-256 checksum")
		}
		return nil
	})
	if err != nil {
		return err
	}
	return fetch(ctx, url, func(body io.Reader) error {
		sum := sha256.New()
		if err := saveExecutable(file, io.TeeReader(body, sum)); err != nil {
			return err
		}
		if got := sum.Sum(nil); !slices.Equal(got, want) {
			return fmt.Errorf("its SHA-256 is %x, but the published one is %x", got, want)
		}
		return nil
	})
}

var httpClient = &http.Client{Timeout: 15 * time.Minute}

func fetch(ctx context.Context, url string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("download %s: %s", url, response.Status)
	}
	if err := read(response.Body); err != nil {
		return fmt.Errorf("download %s: %w", url, err)
	}
	return nil
}

// extract takes only the named files from the top of a gzipped tar archive, so
// no name in the archive decides where anything is written.
func extract(archive, dir string, names []string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	plain, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for r := tar.NewReader(plain); ; {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		i := slices.Index(names, path.Clean(header.Name))
		if i < 0 || header.Typeflag != tar.TypeReg {
			continue
		}
		if err := saveExecutable(filepath.Join(dir, names[i]), r); err != nil {
			return err
		}
	}
}

func saveExecutable(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
