package inventory

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/slipway-k8s/slipway/internal/agent/command"
)

// accountTimeout bounds a wait for a directory service or for the lock on /etc/passwd.
const accountTimeout = 30 * time.Second

// account is a user and the group of the same name.
type account struct{ uid, gid int }

func findAccount(ctx context.Context, name string) (account, error) {
	uid, err := findID(ctx, "passwd", name)
	if err != nil {
		return account{}, err
	}
	gid, err := findID(ctx, "group", name)
	return account{uid, gid}, err
}

// findID asks getent for a name that is not in /etc, since a static program cannot load NSS modules.
func findID(ctx context.Context, database, name string) (int, error) {
	if database == "passwd" {
		if found, err := user.Lookup(name); err == nil {
			return strconv.Atoi(found.Uid)
		}
	} else if found, err := user.LookupGroup(name); err == nil {
		return strconv.Atoi(found.Gid)
	}
	line, err := command.Run(ctx, nil, "getent", database, name)
	if fields := strings.Split(line, ":"); err == nil && len(fields) > 2 {
		return strconv.Atoi(fields[2])
	}
	return 0, fmt.Errorf("%s is not in the %s database", name, database)
}

// giveTo makes a system account the owner of a folder, and makes the account if
// the host lacks it. Nothing removes it again: its IDs may be on files that stay.
func giveTo(name, dir string) error {
	ctx, cancel := context.WithTimeout(context.Background(), accountTimeout)
	defer cancel()
	owner, err := findAccount(ctx, name)
	if err != nil {
		config := fmt.Sprintf("g %s -\nu %[1]s - \"Owner of %s\"\n", name, dir)
		if _, err = command.Run(ctx, strings.NewReader(config), "systemd-sysusers", "-"); err == nil {
			owner, err = findAccount(ctx, name)
		}
	}
	if err != nil {
		return fmt.Errorf("make the user %s for %s: %w; add a system user and group of that name, and run this again", name, dir, err)
	}
	return os.Chown(dir, owner.uid, owner.gid)
}

func belongsTo(name string, info fs.FileInfo) bool {
	ctx, cancel := context.WithTimeout(context.Background(), accountTimeout)
	defer cancel()
	owner, err := findAccount(ctx, name)
	stat, ok := info.Sys().(*syscall.Stat_t)
	return err == nil && ok && owner == account{int(stat.Uid), int(stat.Gid)}
}
