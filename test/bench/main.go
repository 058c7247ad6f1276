//go:build bench

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// scenario is one thing to measure. It may leave the hosts in any state. If it
// fails, the figures that it returns hold the runs that did finish.
type scenario struct {
	name string
	// comparesTools says that it has a side for kubeadm.
	comparesTools bool
	lab           labSize
	measure       func(context.Context, *rig) ([]figure, error)
}

// labSize is how many hosts of each role a lab has.
type labSize struct{ controlPlanes, workers int }

var (
	noLab    = labSize{}
	smallLab = labSize{1, 1}
	usualLab = labSize{3, 2}
	largeLab = labSize{3, manyNodes + 1 - 3}
)

var scenarios = []scenario{
	{"blank", true, usualLab, measureBlank},
	{"staged", true, usualLab, measureStaged},
	{"flag", true, usualLab, measureFlag},
	{"upgrade", true, usualLab, measureUpgrade},
	{"no-change", false, usualLab, measureNoChange},
	{"large-bundle", false, usualLab, measureLargeBundle},
	{"link", false, largeLab, measureLink},
	{"scale", false, largeLab, measureScale},
	{"repair", false, smallLab, measureRepair},
	{"rest", false, usualLab, measureRest},
	{"policy", false, smallLab, measurePolicy},
	{"policy-scale", false, noLab, measurePolicyScale},
	{"fleet", false, noLab, measureFleet},
	{"bundle", false, noLab, measureBundle},
	{"backup", false, noLab, measureBackup},
}

// children are the commands with which scenarios start this program again.
var children = map[string]func(string, string) error{driveCommand: drive, loneNodeCommand: runLoneNode}

// The tools, as -tool names them.
const (
	slipwayTool = "slipway"
	kubeadmTool = "kubeadm"
)

type options struct {
	runs      int
	scenarios []scenario
	// tool is empty for both.
	tool    string
	verbose bool
	// settleFor is the longest wait for a quiet machine.
	settleFor time.Duration
}

func main() {
	log.SetFlags(0)
	if len(os.Args) == 4 && children[os.Args[1]] != nil {
		if err := children[os.Args[1]](os.Args[2], os.Args[3]); err != nil {
			log.Fatalln(err)
		}
		return
	}
	o, err := parseOptions()
	if err != nil {
		log.Println("bench:", err)
		os.Exit(2)
	}
	// A closed stdout must not end the program before the lab is down.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	err = run(ctx, o)
	stop()
	if err != nil {
		log.Fatalln("bench:", err)
	}
}

func parseOptions() (options, error) {
	var known []string
	for _, s := range scenarios {
		known = append(known, s.name)
	}
	var o options
	flag.IntVar(&o.runs, "runs", 3, "runs of each tool in each comparison")
	only := flag.String("only", strings.Join(known, ","), "the scenarios to run")
	flag.StringVar(&o.tool, "tool", "", "run only `slipway|kubeadm`, and judge no comparison")
	flag.BoolVar(&o.verbose, "v", false, "show the tools' output, with the time of each line")
	flag.DurationVar(&o.settleFor, "settle", 30*time.Second, "the longest wait for a quiet machine before a measurement")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.runs < 1:
		return o, errors.New("-runs must be at least 1")
	case !slices.Contains([]string{"", slipwayTool, kubeadmTool}, o.tool):
		return o, fmt.Errorf("-tool is %s or %s, not %q", slipwayTool, kubeadmTool, o.tool)
	}
	for name := range strings.SplitSeq(*only, ",") {
		i := slices.Index(known, name)
		if i < 0 {
			return o, fmt.Errorf("there is no scenario %q, only %s", name, strings.Join(known, ", "))
		}
		if scenarios[i].comparesTools || o.tool != kubeadmTool {
			o.scenarios = append(o.scenarios, scenarios[i])
		}
	}
	if len(o.scenarios) == 0 {
		return o, fmt.Errorf("kubeadm has no part in %s", *only)
	}
	return o, nil
}

func run(ctx context.Context, o options) (err error) {
	r := &rig{options: o}
	defer func() { err = errors.Join(err, r.close(context.WithoutCancel(ctx))) }()
	if err := r.open(); err != nil {
		return err
	}
	var figures []figure
	var failed []string
	for _, s := range o.scenarios {
		measured, failure := []figure(nil), r.useLab(ctx, s.lab)
		if failure == nil {
			measured, failure = s.measure(ctx, r)
		}
		figures = append(figures, measured...)
		if ctx.Err() != nil {
			failure = context.Cause(ctx)
		}
		if failure != nil {
			log.Printf("%s failed: %v", s.name, failure)
			failed = append(failed, s.name)
		}
		if ctx.Err() != nil {
			break
		}
	}
	if len(figures) > 0 {
		version := etcdOf
		if r.bundle != nil {
			version = r.bundle.Kubernetes.String()
		}
		fmt.Printf("\n%s\nKubernetes %s on %s.\n", table(figures), version, describeMachine())
	}
	if r.disturbed > 0 {
		fmt.Printf("The machine was busy with other work before %d of the measurements.\n", r.disturbed)
	}
	if len(failed) > 0 {
		names := strings.Join(failed, ", ")
		fmt.Printf("Did not finish, so runs or rows are missing: %s.\n", names)
		err = fmt.Errorf("failed: %s", names)
	}
	return errors.Join(err, missedTargets(figures))
}
