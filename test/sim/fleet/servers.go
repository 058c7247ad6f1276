package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/test/bufconn"

	"github.com/slipway-k8s/slipway/internal/model/layout"
	"github.com/slipway-k8s/slipway/internal/model/pki"
	"github.com/slipway-k8s/slipway/internal/model/state"
)

// servers answer for etcd and the API on every host. They open no socket.
type servers struct {
	// members has each initial member's etcd, by its name.
	members map[string]*etcd
	api     *http.Server
	apiPort *bufconn.Listener
}

func serve(keys pki.Files, a *api) (*servers, error) {
	etcdTLS, etcdErr := serverTLS(keys, state.EtcdCA)
	apiTLS, apiErr := serverTLS(keys, state.ClusterCA)
	if err := errors.Join(etcdErr, apiErr); err != nil {
		return nil, err
	}
	const buffer = 256 << 10
	s := &servers{members: map[string]*etcd{}, api: &http.Server{Handler: a.handler(), TLSConfig: apiTLS}, apiPort: bufconn.Listen(buffer)}
	s.api.ErrorLog = log.New(io.Discard, "", 0) // status ends a handshake once it has seen the certificate.
	// The servers end only when they are closed.
	go func() { _ = s.api.ServeTLS(s.apiPort, "", "") }()
	for i := range initialMembers {
		e := &etcd{api: a, member: member(i), server: grpc.NewServer(grpc.Creds(credentials.NewTLS(etcdTLS))), port: bufconn.Listen(buffer)}
		e.size.Store(liveData)
		pb.RegisterClusterServer(e.server, e)
		pb.RegisterMaintenanceServer(e.server, e)
		go func() { _ = e.server.Serve(e.port) }()
		s.members[e.member.Name] = e
	}
	return s, nil
}

func serverTLS(keys pki.Files, ca state.CA) (*tls.Config, error) {
	subject := state.Subject{CA: ca, DNSNames: []string{"localhost", "kubernetes"}, Server: true}
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	request, requestErr := key.Request(subject)
	cert, signErr := pki.Sign(keys[ca.CertPath()], keys[ca.KeyPath()], subject, request, time.Now(), 5*365*24*time.Hour)
	pair, err := tls.X509KeyPair(cert, key.PEM)
	return &tls.Config{Certificates: []tls.Certificate{pair}}, errors.Join(requestErr, signErr, err)
}

func (s *servers) connectFrom(m state.Member) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		switch to, _ := netip.ParseAddrPort(address); {
		case to.Port() == layout.APIServerPort:
			return s.apiPort.DialContext(ctx)
		case to.Port() == layout.EtcdClientPort && s.members[m.Name] != nil:
			return s.members[m.Name].port.DialContext(ctx)
		}
		return nil, fmt.Errorf("nothing listens on %s", address)
	}
}

func (s *servers) close() {
	for _, e := range s.members {
		e.server.Stop()
	}
	_ = s.api.Close()
}
