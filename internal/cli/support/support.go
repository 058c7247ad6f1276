package support

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway-k8s/slipway/internal/model/agentapi"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile"
	"github.com/slipway-k8s/slipway/internal/model/redact"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/state"
	"github.com/slipway-k8s/slipway/internal/plan"
	"github.com/slipway-k8s/slipway/internal/plan/snapshot"
	"github.com/slipway-k8s/slipway/internal/plan/status"
)

// Format is the version of the archive's layout.
const Format = 1

const (
	// maxHosts bounds those that are read at once, and so the logs in memory.
	maxHosts    = 16
	hostTimeout = 2 * time.Minute
)

// Hosts is what a bundle is read from. None of it needs the API.
type Hosts interface {
	Inspect(context.Context, plan.Inspection) plan.Inspected
	History(context.Context, state.Cluster) ([]state.Run, error)
	ReadFiles(ctx context.Context, addr netip.Addr, paths ...string) ([]agentapi.File, error)
	ReadLog(ctx context.Context, addr netip.Addr, req agentapi.LogRequest, emit func(line string)) error
}

// Request says what to pack.
type Request struct {
	Cluster *clusterfile.Cluster
	// File is the cluster file's text.
	File     []byte
	Observed state.Cluster
	// Tail is how many lines to take of each log, or negative for all.
	Tail int
}

// Manifest says what an archive is, and what it lacks.
type Manifest struct {
	Format  int       `json:"format"`
	Slipway string    `json:"slipway"`
	Cluster string    `json:"cluster"`
	Taken   time.Time `json:"taken"`
	// Nodes are those whose hosts answered.
	Nodes []string `json:"nodes"`
	// Missing is what could not be read, and Withheld the files that may hold secrets.
	Missing  []Gap `json:"missing"`
	Withheld []Gap `json:"withheld"`
}

// Gap is something that an archive lacks.
type Gap struct {
	Node  string `json:"node,omitempty"`
	What  string `json:"what"`
	Cause string `json:"cause,omitempty"`
}

// host is one node's part of a bundle.
type host struct {
	name              string
	addr              netip.Addr
	facts             state.Host
	files             []hostFile
	missing, withheld []Gap
}

// Write packs a bundle. What cannot be read is noted in the manifest, and is no error.
func Write(ctx context.Context, w io.Writer, from Hosts, req Request) (Manifest, error) {
	c, observed := req.Cluster, req.Observed
	m := Manifest{Format, release.Slipway(), c.Name, time.Now().UTC().Truncate(time.Second), []string{}, []Gap{}, []Gap{}}
	var hosts []*host
	inspection := plan.Inspection{Hosts: map[netip.Addr]agentapi.SurveyRequest{}}
	_, membership := observed.Records(c.Name)
	for _, node := range c.Nodes {
		fact := observed.Hosts[node.IP()]
		if name := snapshot.NodeName(node, fact.Get(), membership); fact.Get() == nil {
			m.Missing = append(m.Missing, Gap{name, "the host", fact.Cause().Error()})
		} else {
			hosts, m.Nodes = append(hosts, &host{name: name, addr: node.IP(), facts: publicFacts(*fact.Get())}), append(m.Nodes, name)
			inspection.Hosts[node.IP()] = agentapi.SurveyRequest{ResolvConf: fact.Get().System.ResolvConf}
		}
	}

	// All files are read before anything is written, since one host's log may quote another's secret.
	each(ctx, hosts, func(ctx context.Context, h *host) { h.readFiles(ctx, from) })
	secrets := c.SecretValues()
	for _, h := range hosts {
		secrets = append(secrets, digests(h.facts)...)
		for _, f := range h.files {
			secrets = append(secrets, f.secrets()...)
		}
	}
	a := newArchive(w, redact.New(secrets...).Text, m.Taken)

	m.Missing = append(m.Missing, packCluster(ctx, a, from, req)...)
	if err := c.MissingAddonSecret(); err != nil {
		m.Missing = append(m.Missing, Gap{What: "the secret without which some logs' lines are cut short", Cause: err.Error()})
	}
	surveys := from.Inspect(ctx, inspection).Hosts
	each(ctx, hosts, func(ctx context.Context, h *host) {
		h.pack(a, surveys[h.addr])
		h.packLogs(ctx, a, from, req)
	})
	for _, h := range hosts {
		m.Missing, m.Withheld = append(m.Missing, h.missing...), append(m.Withheld, h.withheld...)
	}
	for i := range m.Missing {
		m.Missing[i].Cause = a.scrub.text(m.Missing[i].Cause)
	}
	a.addJSON("manifest.json", m)
	return m, cmp.Or(context.Cause(ctx), a.close())
}

func each(ctx context.Context, hosts []*host, work func(context.Context, *host)) {
	var group errgroup.Group
	group.SetLimit(maxHosts)
	for _, h := range hosts {
		group.Go(func() error {
			ctx, cancel := context.WithTimeoutCause(ctx, hostTimeout, errors.New("the host took over "+hostTimeout.String()))
			defer cancel()
			work(ctx, h)
			return nil
		})
	}
	_ = group.Wait() // none returns an error
}

func packCluster(ctx context.Context, a *archive, from Hosts, req Request) (missing []Gap) {
	read := func(what string, err error) bool {
		if err != nil {
			missing = append(missing, Gap{What: what, Cause: err.Error()})
		}
		return err == nil
	}
	if text, err := maskYAML(req.File, freeInFile); read("the cluster file", err) {
		a.addText("cluster.yaml", text)
	}
	if status, err := status.Describe(req.Cluster, req.Observed); read("the status", err) {
		a.addJSON("status.json", status)
	}
	ctx, cancel := context.WithTimeout(ctx, hostTimeout)
	defer cancel()
	if runs, err := from.History(ctx, req.Observed); read("the history", err) {
		a.addJSON("history.json", runs)
	}
	if etcd := req.Observed.Etcd; read("etcd", etcd.Cause()) {
		a.addJSON("etcd.json", etcd.Get())
	}
	if api := req.Observed.API; read("the API", api.Cause()) {
		a.addJSON("api.json", publicAPI(api.Get()))
	}
	return missing
}

// read notes an error, and says whether there was none.
func (h *host) read(what string, err error) bool {
	if err != nil {
		h.missing = append(h.missing, Gap{h.name, what, err.Error()})
	}
	return err == nil
}

// readFiles asks for each by itself, so that a damaged one costs no other.
func (h *host) readFiles(ctx context.Context, from Hosts) {
	for _, path := range slices.Sorted(maps.Keys(h.facts.Files)) {
		if h.facts.Files[path].Link != "" {
			continue
		}
		if files, err := from.ReadFiles(ctx, h.addr, path); h.read(path, err) && len(files) > 0 {
			h.files = append(h.files, hostFile{files[0], h.facts.Edited[path]})
		}
	}
}

func (h *host) folder() string { return "nodes/" + h.name }

func (h *host) pack(a *archive, survey state.Fact[state.Survey]) {
	a.addJSON(h.folder()+"/facts.json", h.facts)
	if h.read("the machine's survey", survey.Cause()) {
		a.addJSON(h.folder()+"/machine.json", survey.Get())
	}
	for _, f := range h.files {
		if text, ok := f.shown(); ok {
			a.addText(h.folder()+"/files"+f.Path, text)
		} else {
			h.withheld = append(h.withheld, Gap{Node: h.name, What: f.Path})
		}
	}
}

func (h *host) packLogs(ctx context.Context, a *archive, from Hosts, req Request) {
	logs := logsOf(req.Cluster, h.facts)
	for _, name := range slices.Sorted(maps.Keys(logs)) {
		log := logs[name]
		log.Tail = req.Tail
		var text strings.Builder
		unmaskable := Unmaskable(req.Cluster, name)
		if err := from.ReadLog(ctx, h.addr, log, func(line string) {
			if unmaskable != nil {
				line = Outline(line)
			}
			text.WriteString(line + "\n")
		}); err != nil && !errors.Is(err, agentapi.ErrNoLog) {
			h.read("the log of "+name, err)
		}
		if text.Len() > 0 {
			a.addText(h.folder()+"/logs/"+name+".log", text.String())
		}
	}
}
