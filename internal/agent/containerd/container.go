package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	containers "github.com/containerd/containerd/api/services/containers/v1"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	"github.com/slipway-k8s/slipway/internal/agent/hostfs"
	"github.com/slipway-k8s/slipway/internal/model/layout"
)

// RemoveContainer stops and removes a unit's container, if there is one. It reports no failure, because whatever
// is left makes the next CreateContainer fail with the reason.
func RemoveContainer(ctx context.Context, socket, name string) {
	c := newAt(socket)
	_, _ = c.Ctr(ctx, nil, layout.ImageNamespace, "tasks", "delete", "--force", name)
	_, _ = c.Ctr(ctx, nil, layout.ImageNamespace, "containers", "delete", name)
}

// CreateContainer makes a unit's container anew. The arguments are those of ctr containers
// create, with "--" before the image, except that --env names a variable of this process,
// and --host-folders mounts those of the host's folders that may hold data.
func CreateContainer(ctx context.Context, socket, name string, args []string) error {
	split := slices.Index(args, "--")
	if split < 0 || split == len(args)-1 {
		return errors.New("the arguments name no image")
	}
	var env, flags, folders []string
	for _, flag := range args[:split] {
		if variable, ok := strings.CutPrefix(flag, "--env="); ok {
			env = append(env, variable+"="+os.Getenv(variable))
		} else if flag == "--host-folders" {
			folders = dataFolders(os.DirFS("/"))
		} else {
			flags = append(flags, flag)
		}
	}
	c := newAt(socket)
	if err := c.Pull(ctx, args[split+1]); err != nil {
		return err
	}
	RemoveContainer(ctx, socket, name)
	create := slices.Concat([]string{"containers", "create"}, flags, args[split:])
	if _, err := c.Ctr(ctx, nil, layout.ImageNamespace, create...); err != nil {
		return err
	}
	return c.changeSpec(ctx, name, func(spec *specs.Spec) {
		mountFirst(spec, folders)
		completeSpec(spec, env)
	})
}

// systemFolder matches the folders that are the image's own or the kernel's, and /var, whose parts count singly.
var systemFolder = regexp.MustCompile(`^/(s?bin|lib(32|64|x32)?|usr|etc|boot|proc|sys|dev|run|var)$`)

// dataFolders lists the folders at the top of a host and of its /var in which a volume may lie.
func dataFolders(host fs.FS) []string {
	var folders []string
	for _, parent := range []string{".", "var"} {
		entries, _ := fs.ReadDir(host, parent) // root can read them, and a host without /var runs no kubelet
		for _, e := range entries {
			if folder := path.Join("/", parent, e.Name()); e.IsDir() && !systemFolder.MatchString(folder) {
				folders = append(folders, folder)
			}
		}
	}
	return folders
}

// mountFirst puts the host's folders under the container's other mounts, so that those stay in force.
func mountFirst(spec *specs.Spec, folders []string) {
	for _, folder := range folders {
		if !slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool { return m.Destination == folder }) {
			m := specs.Mount{Type: "bind", Source: folder, Destination: folder, Options: []string{"rbind", "rslave", "rw"}}
			spec.Mounts = slices.Insert(spec.Mounts, 0, m)
		}
	}
}

// completeSpec adds what ctr's flags cannot express: variables whose values may hold any bytes and must stay out
// of argument lists, and the root's propagation that the mounts need.
func completeSpec(spec *specs.Spec, env []string) {
	for _, pair := range env {
		variable, _, _ := strings.Cut(pair, "=")
		isReplaced := func(other string) bool { return strings.HasPrefix(other, variable+"=") }
		spec.Process.Env = append(slices.DeleteFunc(spec.Process.Env, isReplaced), pair)
	}
	spec.Process.Rlimits = nil // ctr allows 1,024 open files, and containerd's own limit is meant
	for _, propagation := range []string{"rslave", "rshared"} {
		if slices.ContainsFunc(spec.Mounts, func(m specs.Mount) bool { return slices.Contains(m.Options, propagation) }) {
			spec.Linux.RootfsPropagation = propagation
		}
	}
}

func (c *Client) changeSpec(ctx context.Context, name string, change func(*specs.Spec)) error {
	ctx = metadata.AppendToOutgoingContext(ctx, "containerd-namespace", layout.ImageNamespace)
	client := containers.NewContainersClient(c.conn)
	found, err := client.Get(ctx, &containers.GetContainerRequest{ID: name})
	if err != nil {
		return criError(err)
	}
	var spec specs.Spec
	container := found.GetContainer()
	if err := json.Unmarshal(container.GetSpec().GetValue(), &spec); err != nil {
		return err
	}
	change(&spec)
	if container.Spec.Value, err = json.Marshal(spec); err != nil {
		return err
	}
	onlySpec := &fieldmaskpb.FieldMask{Paths: []string{"spec"}}
	_, err = client.Update(ctx, &containers.UpdateContainerRequest{Container: container, UpdateMask: onlySpec})
	return criError(err)
}

// KillCgroup kills all that runs in a cgroup which systemd does not manage, if the cgroup exists. It is for
// containers that their runtime could not be asked to stop.
func KillCgroup(name string) {
	for _, root := range []string{"/sys/fs/cgroup/", "/sys/fs/cgroup/pids/"} {
		_ = filepath.WalkDir(root+name, func(dir string, _ fs.DirEntry, _ error) error {
			for field := range strings.FieldsSeq(hostfs.ReadLine(dir + "/cgroup.procs")) {
				if pid, _ := strconv.Atoi(field); pid > 1 {
					_ = syscall.Kill(pid, syscall.SIGKILL) // it may have ended
				}
			}
			return nil
		})
	}
}
