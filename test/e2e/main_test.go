//go:build e2e

// Package e2e tests the built programs on the lab, from the outside.
package e2e

import (
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/test/e2e/rig"
)

// Paths that every host has, as kubeadm's documentation names them.
const (
	pkiDir = "/etc/kubernetes/pki"
	caCert = pkiDir + "/ca.crt"
)

// agentsDir is all that a command which changes nothing may leave on a host.
const agentsDir = "/opt/slipway/helpers"

func TestMain(m *testing.M) { os.Exit(rig.Main(m)) }

// TestHA follows a cluster of three control-plane nodes and two workers from
// blank hosts to its destruction, and on to its successor.
func TestHA(t *testing.T) {
	r := withSettings(rig.Up(t, rig.Size{ControlPlanes: 3, Workers: 2}))
	blank := r.Snapshots()

	r.Case("plan on blank hosts", func(r *rig.Rig) { testBlankPlan(r, blank) })
	r.Stage("a killed apply finishes", testKilledApply)

	r.Case("nodes are ready", testNodesReady)
	r.Case("status", testStatus)
	r.Case("a second apply touches nothing", testSecondApply)
	r.Case("etcd has three voters", testEtcdVoters)
	r.Case("etcd wants a certificate", testEtcdTLS)
	r.Case("roles, labels and taints", testMarks)
	r.Case("kubeadm's ConfigMaps", testKubeadmObjects)
	r.Case("what others put in them is kept", testSharedFields)
	r.Case("get", testGet)
	r.Case("a lost file is rebuilt", testRebuild)
	r.Case("pods, Services, DNS, logs and exec", testPodTraffic)
	r.Case("a Secret stays secret", testSecretAtRest)
	r.Case("delegated authentication", testDelegation)
	r.Case("workers hold no CA key", testWorkerKeys)
	r.Case("hosts keep snapshots", testUnaskedSnapshots)
	r.Case("listeners admit only the control plane", testListenerAdmits)
	r.Case("kubeconfig", testKubeconfig)
	r.Case("a key from the agent", testAgent)
	r.Case("settings reach the processes", testSettings)
	r.Case("hardened by default", testHardened)
	r.Case("mounts", testMounts)
	r.Case("the lock", testLock)
	r.Case("the pod range is fixed", testFixedRange)
	r.Case("the kubelet waits for its files", testWaitFor)
	r.Case("kubelet TLS is verified", testKubeletTLS)
	r.Case("kubelet certificates rotate", testRotation)
	r.Case("secrets are not recorded", testSecretsNotRecorded)

	r.Stage("any control-plane host may stop", testFailover)
	r.Stage("destroy and apply again", func(r *rig.Rig) { testDestroy(r, blank) })
	r.Case("secrets were never printed", testSecretsNotPrinted)
}

// TestSingleNode follows a cluster that starts from slipway init.
func TestSingleNode(t *testing.T) {
	r := rig.Up(t, rig.Size{ControlPlanes: 1, Spares: 1})

	r.Stage("init", testInit)
	r.Case("the preflight", testPreflight)
	r.Stage("refusals at bootstrap", testBootstrapRefusals)
	r.Stage("a bad flag, then its correction", testBadFlag)
	r.Case("workloads and DNS", testSingleNodeWorkloads)
	r.Case("a cordon is shown", func(r *rig.Rig) { testCordonIsShown(r, "cp1") })
	r.Stage("services, static pods and files", testOwn)
	r.Case("ssh, logs, tunnel and a cut connection", testReach)
	r.Case("conflicts are retried", testConflicts)
	r.Stage("a restart is an outage", testOutage)
	r.Stage("security settings", testSecuritySettings)
	r.Stage("apply mends", testMending)
	r.Stage("systemd restarts units, and a drop-in is noticed", testUnitsRestart)
	r.Case("a leaked Service address is freed", testLeakedAddress)
	r.Case("a worker joins, on a terminal", testJoinOnTerminal)
}
