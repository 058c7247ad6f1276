package kubeadm

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// Pod is what a static pod of the control plane is started with.
type Pod struct {
	Image  string
	Flags  Flags
	Env    map[string]string
	Mounts []Mount
}

// Mount is a path of the host in a pod.
type Mount struct {
	Name        string `json:"name"`
	MountPath   string `json:"mountPath"`
	SubPath     string `json:"subPath"`
	ReadOnly    bool   `json:"readOnly"`
	Propagation string `json:"mountPropagation"`
	// HostPath has SubPath in it, and is empty for a volume of another kind.
	HostPath string `json:"-"`
}

type container struct {
	Name, Image   string
	Command, Args []string
	Env           []struct {
		Name, Value string
		ValueFrom   json.RawMessage
	}
	VolumeMounts []Mount
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

// ParsePod reads the JSON of a component's manifest, or of its mirror pod.
func ParsePod(name string, manifest []byte) (Pod, error) {
	var file struct {
		Spec struct {
			Containers []container
			Volumes    []struct {
				Name     string
				HostPath struct{ Path string }
			}
		}
	}
	if err := json.Unmarshal(manifest, &file); err != nil {
		return Pod{}, fmt.Errorf("it is not a pod: %w", err)
	}
	i := slices.IndexFunc(file.Spec.Containers, func(c container) bool { return c.Name == name })
	if i < 0 {
		return Pod{}, errors.New("it has no container named " + name)
	}
	c := file.Spec.Containers[i]
	pod, words := Pod{Image: c.Image, Env: map[string]string{}, Mounts: c.VolumeMounts}, slices.Concat(c.Command, c.Args)
	if len(words) == 0 || path.Base(words[0]) != name {
		return pod, errors.New("its command is not " + name)
	}
	var err error
	elsewhere := map[string]bool{}
	expand := func(ref string) string {
		variable := strings.Trim(ref, "$()")
		if value, set := pod.Env[variable]; set {
			return value
		} else if elsewhere[variable] {
			err = errors.New("it uses " + ref + ", whose value is not in the manifest")
		}
		return strings.Replace(ref, "$$", "$", 1)
	}
	for _, v := range c.Env {
		if elsewhere[v.Name] = v.ValueFrom != nil; v.ValueFrom == nil {
			pod.Env[v.Name] = reference.ReplaceAllStringFunc(v.Value, expand)
		}
	}
	for i := range words {
		words[i] = reference.ReplaceAllStringFunc(words[i], expand)
	}
	pod.Flags = ParseFlags(words[1:])
	for i, m := range pod.Mounts {
		pod.Mounts[i].MountPath = path.Clean(m.MountPath)
		for _, volume := range file.Spec.Volumes {
			if volume.Name == m.Name && volume.HostPath.Path != "" {
				pod.Mounts[i].HostPath = path.Join(volume.HostPath.Path, m.SubPath)
			}
		}
	}
	return pod, err
}

// MountOf returns the innermost mount that holds a path of the pod, or the zero value.
func (p Pod) MountOf(inPod string) (found Mount) {
	for _, m := range p.Mounts {
		if strings.HasPrefix(inPod+"/", m.MountPath+"/") && len(m.MountPath) > len(found.MountPath) {
			found = m
		}
	}
	return found
}

// OnHost returns where the host has the file that a flag names, or "".
func (p Pod) OnHost(flag string) string {
	inPod := path.Clean(p.Flags.Last(flag))
	if m := p.MountOf(inPod); m.HostPath != "" {
		return m.HostPath + strings.TrimPrefix(inPod, m.MountPath)
	}
	return ""
}

var taggedVersion = regexp.MustCompile(`:v?(\d+\.\d+\.\d+)[^/]*$`)

// Version is the one in the image's tag, without a v, or "".
func (p Pod) Version() string {
	if found := taggedVersion.FindStringSubmatch(p.Image); found != nil {
		return found[1]
	}
	return ""
}
