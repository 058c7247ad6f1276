//go:build bench

// Command bench measures Slipway beside a well-scripted kubeadm, on a lab of
// three control-plane hosts and two workers. Run it as root, from the top of the
// checkout, with `make bench`. The table goes to stdout and progress to stderr.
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
)

// scenario is one thing to measure. It may leave the hosts in any state. If it
// fails, the figures that it returns hold the runs that did finish.
type scenario struct {
	name string
	// comparesTools says that it has a side for kubeadm.
	comparesTools bool
	measure       func(context.Context, *rig) ([]figure, error)
}

var scenarios = []scenario{
	{"blank", true, measureBlank},
	{"staged", true, measureStaged},
	{"flag", true, measureFlag},
	{"upgrade", true, measureUpgrade},
	{"no-change", false, measureNoChange},
	{"large-bundle", false, measureLargeBundle},
	{bundleScenario, false, measureBundle},
	{backupScenario, false, measureBackup},
}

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
}

func main() {
	log.SetFlags(0)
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
	if err := r.open(ctx); err != nil {
		return err
	}
	var figures []figure
	var failed []string
	for _, s := range o.scenarios {
		measured, failure := s.measure(ctx, r)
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
