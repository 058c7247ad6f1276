//go:build bench

package main

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/slipway-k8s/slipway/internal/client/etcd"
	"github.com/slipway-k8s/slipway/internal/lab"
	"github.com/slipway-k8s/slipway/internal/lib/wait"
	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
)

// The credentials that both tools leave on a control-plane host.
const (
	adminConf      = layout.Kubernetes + "/admin.conf"
	etcdCA         = layout.PKI + "/etcd/ca.crt"
	etcdClientCert = layout.PKI + "/etcd/healthcheck-client.crt"
	etcdClientKey  = layout.PKI + "/etcd/healthcheck-client.key"
)

// judge looks at a cluster without knowing which tool made it. It reaches the
// lab's network through one SSH connection, made before the clock starts and
// silent until the tool has returned.
type judge struct {
	nodes, controlPlanes []lab.Host
	tunnel               *ssh.Client
	// api and etcd are nil until awaitReady has fetched the credentials.
	api  *http.Client
	etcd *etcd.Client
}

func newJudge(r *rig) (*judge, error) {
	key, err := os.ReadFile(r.lab.Path(lab.IdentityFile))
	if err != nil {
		return nil, err
	}
	signer, err := ssh.ParsePrivateKey(key)
	if err != nil {
		return nil, err
	}
	known, err := knownhosts.New(r.lab.Path(lab.KnownHostsFile))
	if err != nil {
		return nil, err
	}
	j := &judge{nodes: r.lab.Hosts, controlPlanes: r.hosts(lab.ControlPlane)}
	j.tunnel, err = ssh.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(j.controlPlanes[0].SSHPort)), &ssh.ClientConfig{
		User: "root", Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: known, Timeout: 10 * time.Second,
	})
	return j, err
}

func (j *judge) close() {
	if j.etcd != nil {
		j.etcd.Close()
	}
	j.tunnel.Close()
}

// awaitReady returns as soon as the goals are met and the cluster is ready.
func (j *judge) awaitReady(ctx context.Context, goals []goal, report func(missing string)) error {
	if err := j.logIn(); err != nil {
		return fmt.Errorf("fetch the cluster's credentials: %w", err)
	}
	return wait.For(ctx, 100*time.Millisecond, 5*time.Minute, report, func(ctx context.Context) (string, error) {
		if err := j.ready(ctx, goals); err != nil {
			return err.Error(), nil
		}
		return "", nil
	})
}

func (j *judge) logIn() error {
	files, err := j.fetch(adminConf, etcdCA, etcdClientCert, etcdClientKey)
	if err != nil {
		return err
	}
	admin, err := pki.ParseKubeconfig(files[adminConf])
	if err != nil {
		return err
	}
	apiTLS, err := clientTLS(admin.Cluster.CAData, admin.User.CertData, admin.User.KeyData)
	if err != nil {
		return err
	}
	etcdTLS, err := clientTLS(files[etcdCA], files[etcdClientCert], files[etcdClientKey])
	if err != nil {
		return err
	}
	j.api = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DialContext: j.tunnel.DialContext, TLSClientConfig: apiTLS}}
	j.etcd, err = etcd.New(netip.AddrPortFrom(j.controlPlanes[0].Address, layout.EtcdClientPort).String(), etcdTLS, j.tunnel.DialContext)
	return err
}

// fetch reads files of the first control-plane host, with one command.
func (j *judge) fetch(paths ...string) (map[string][]byte, error) {
	session, err := j.tunnel.NewSession()
	if err != nil {
		return nil, err
	}
	defer session.Close()
	var complaint bytes.Buffer
	session.Stderr = &complaint
	packed, err := session.Output(quote(append([]string{"tar", "--create", "--absolute-names", "--dereference"}, paths...)))
	if err != nil {
		return nil, fmt.Errorf("%w: %s", err, &complaint)
	}
	files := map[string][]byte{}
	for archive := tar.NewReader(bytes.NewReader(packed)); len(files) < len(paths); {
		header, err := archive.Next()
		if err != nil {
			return nil, err
		}
		if files[header.Name], err = io.ReadAll(archive); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func clientTLS(ca, cert, key []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("no CA certificate")
	}
	pair, err := tls.X509KeyPair(cert, key)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}, err
}
