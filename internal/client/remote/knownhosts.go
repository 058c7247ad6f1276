package remote

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/lib/userfile"
)

// knownHosts is a set of known_hosts files.
type knownHosts struct {
	db *knownhosts.HostKeyDB
	// originals has the file that each repaired copy stands for.
	originals map[string]string
}

// readKnownHosts takes a file that does not exist to know no host.
func readKnownHosts(files []string) (*knownHosts, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(path string) bool {
		_, err := os.Stat(path)
		return errors.Is(err, fs.ErrNotExist)
	})
	if db, err := knownhosts.NewDB(files...); err == nil {
		return &knownHosts{db: db}, nil
	}
	// OpenSSH passes over a malformed line. The library stops at it, and reads only files.
	dir, err := os.MkdirTemp("", "slipway-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	known := &knownHosts{originals: map[string]string{}}
	for i, file := range files {
		files[i] = filepath.Join(dir, strconv.Itoa(i))
		known.originals[files[i]] = file
		if err := copyWellFormed(file, files[i]); err != nil {
			return nil, err
		}
	}
	known.db, err = knownhosts.NewDB(files...)
	return known, err
}

// copyWellFormed empties the lines that the library objects to, so that the others keep their numbers.
func copyWellFormed(from, to string) error {
	data, err := userfile.Read(from, userfile.KnownHosts)
	if err != nil {
		return err
	}
	lines := bytes.Split(data, []byte("\n"))
	for i, line := range lines {
		if len(line) >= bufio.MaxScanTokenSize {
			lines[i] = nil
		}
	}
	for {
		if err := os.WriteFile(to, bytes.Join(lines, []byte("\n")), 0o600); err != nil {
			return err
		}
		_, err := xknownhosts.New(to)
		if err == nil {
			return nil
		}
		_, place, _ := strings.Cut(err.Error(), to+":")
		place, _, _ = strings.Cut(place, ":")
		number, _ := strconv.Atoi(place)
		if number < 1 || number > len(lines) || lines[number-1] == nil {
			return fmt.Errorf("%s: %w", from, err)
		}
		lines[number-1] = nil
	}
}

func (k *knownHosts) file(key xknownhosts.KnownKey) string {
	return cmp.Or(k.originals[key.Filename], key.Filename)
}

// check goes only by the name, as with OpenSSH's CheckHostIP=no.
func (k *knownHosts) check(name string, key ssh.PublicKey) error {
	return k.db.HostKeyCallback()(name, &net.TCPAddr{IP: net.IPv4zero}, key)
}

// addKnownHost appends a line, also to a file whose last one was left open.
func addKnownHost(path, line string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if old, _ := userfile.Read(path, userfile.KnownHosts); len(old) > 0 && !bytes.HasSuffix(old, []byte("\n")) {
		line = "\n" + line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(line + "\n")
	return errors.Join(err, file.Close())
}
