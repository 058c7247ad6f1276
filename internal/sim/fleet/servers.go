package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/test/bufconn"

	"github.com/slipway-k8s/slipway/internal/layout"
	"github.com/slipway-k8s/slipway/internal/pki"
	"github.com/slipway-k8s/slipway/internal/state"
)

// servers answer for etcd and the API on every host. They open no socket.
type servers struct {
	ports map[uint16]*bufconn.Listener
	etcd  *grpc.Server
	api   *http.Server
}

func serve(keys pki.Files, a *api) (*servers, error) {
	etcdTLS, etcdErr := serverTLS(keys, state.EtcdCA)
	apiTLS, apiErr := serverTLS(keys, state.ClusterCA)
	if err := errors.Join(etcdErr, apiErr); err != nil {
		return nil, err
	}
	const buffer = 256 << 10
	s := &servers{
		ports: map[uint16]*bufconn.Listener{layout.EtcdClientPort: bufconn.Listen(buffer), layout.APIServerPort: bufconn.Listen(buffer)},
		etcd:  grpc.NewServer(grpc.Creds(credentials.NewTLS(etcdTLS))),
		api:   &http.Server{Handler: a.handler(), TLSConfig: apiTLS},
	}
	pb.RegisterClusterServer(s.etcd, &etcd{api: a})
	pb.RegisterMaintenanceServer(s.etcd, &etcd{api: a})
	// Both end only when they are closed.
	go func() { _ = s.etcd.Serve(s.ports[layout.EtcdClientPort]) }()
	go func() { _ = s.api.ServeTLS(s.ports[layout.APIServerPort], "", "") }()
	return s, nil
}

func serverTLS(keys pki.Files, ca state.CA) (*tls.Config, error) {
	subject := state.Subject{CA: ca, DNSNames: []string{"localhost", "kubernetes"}, Server: true}
	key, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	request, requestErr := key.Request(subject)
	cert, signErr := pki.Sign(keys[ca.CertPath()], keys[ca.KeyPath()], subject, request, time.Now(), 24*time.Hour)
	pair, err := tls.X509KeyPair(cert, key.PEM)
	return &tls.Config{Certificates: []tls.Certificate{pair}}, errors.Join(requestErr, signErr, err)
}

func (s *servers) connect(ctx context.Context, _, address string) (net.Conn, error) {
	if to, err := netip.ParseAddrPort(address); err == nil && s.ports[to.Port()] != nil {
		return s.ports[to.Port()].DialContext(ctx)
	}
	return nil, fmt.Errorf("nothing listens on %s", address)
}

func (s *servers) close() {
	s.etcd.Stop()
	_ = s.api.Close()
}

// etcd has the members that have been started.
type etcd struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	api *api
}

func (e *etcd) MemberList(context.Context, *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	e.api.mu.Lock()
	defer e.api.mu.Unlock()
	list := &pb.MemberListResponse{}
	for i, m := range e.api.members {
		list.Members = append(list.Members, &pb.Member{ID: uint64(i + 1), Name: m.Name, PeerURLs: []string{"https://" + m.Address.String()}})
	}
	// Founders that have not started are members without a name.
	for len(list.Members) < founders {
		list.Members = append(list.Members, &pb.Member{ID: uint64(len(list.Members) + 1)})
	}
	return list, nil
}

func (*etcd) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	return &pb.StatusResponse{Leader: 1}, nil
}
