package fleet

import (
	"context"
	"slices"
	"sync/atomic"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/test/bufconn"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// liveData is how much of each member's database is in use.
const liveData, quota = 20 << 20, 2 << 30

// StoredRevision is the one in each member's database file.
const StoredRevision = 7

// etcd is one member. It lists those that have been started.
type etcd struct {
	pb.UnimplementedClusterServer
	pb.UnimplementedMaintenanceServer
	api    *api
	member state.Member
	server *grpc.Server
	port   *bufconn.Listener
	size   atomic.Int64
}

func (e *etcd) MemberList(context.Context, *pb.MemberListRequest) (*pb.MemberListResponse, error) {
	e.api.mu.Lock()
	defer e.api.mu.Unlock()
	list := &pb.MemberListResponse{}
	for i, m := range e.api.members {
		list.Members = append(list.Members, &pb.Member{ID: uint64(i + 1), Name: m.Name, PeerURLs: []string{"https://" + m.Address.String()}})
	}
	// Initial members that have not started are members without a name.
	for len(list.Members) < initialMembers {
		list.Members = append(list.Members, &pb.Member{ID: uint64(len(list.Members) + 1)})
	}
	return list, nil
}

func (e *etcd) Status(context.Context, *pb.StatusRequest) (*pb.StatusResponse, error) {
	e.api.mu.Lock()
	defer e.api.mu.Unlock()
	self := &pb.ResponseHeader{MemberId: uint64(slices.Index(e.api.members, e.member) + 1)}
	return &pb.StatusResponse{Header: self, Leader: 1, DbSize: e.size.Load(), DbSizeInUse: liveData, DbSizeQuota: quota}, nil
}

func (e *etcd) Defragment(context.Context, *pb.DefragmentRequest) (*pb.DefragmentResponse, error) {
	e.size.Store(liveData)
	return &pb.DefragmentResponse{}, nil
}
