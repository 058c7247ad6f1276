package etcd

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/slipway-k8s/slipway/internal/model/state"
)

// alarms goes through etcd's log, and so costs a write on every member.
func (c *Client) alarms(ctx context.Context) ([]state.Alarm, error) {
	list, err := pb.NewMaintenanceClient(c.conn).Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	var alarms []state.Alarm
	for _, a := range list.GetAlarms() {
		alarms = append(alarms, state.Alarm{Member: a.MemberID, Kind: a.Alarm.String()})
	}
	slices.SortFunc(alarms, func(a, b state.Alarm) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Member, b.Member))
	})
	return alarms, explain("list alarms", err)
}

// Space returns the member's ID and the size of its database.
func (c *Client) Space(ctx context.Context) (uint64, state.Space, error) {
	self, err := pb.NewMaintenanceClient(c.conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return 0, state.Space{}, explain("status", err)
	}
	space := state.Space{Size: self.DbSize, InUse: self.DbSizeInUse, Quota: self.DbSizeQuota}
	if space.Quota == 0 {
		space.Quota = c.quotaMetric(ctx)
	}
	space.Quota = max(space.Quota, 0) // a negative one is none
	return self.Header.MemberId, space, nil
}

// quotaMetric is the only place where etcd 3.5 says what quota it runs with. It
// is 0 if the member serves no metrics on its client port.
func (c *Client) quotaMetric(ctx context.Context) int64 {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.metricsURL, nil)
	if err != nil {
		return 0
	}
	response, err := c.web.RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if text, ok := strings.CutPrefix(lines.Text(), "etcd_server_quota_backend_bytes "); ok {
			quota, _ := strconv.ParseFloat(text, 64)
			return int64(quota)
		}
	}
	return 0
}

// Compact drops the history before a revision on all members, and returns once
// this one has freed its pages. So it is asked of each, with the same revision.
func (c *Client) Compact(ctx context.Context, revision int64) error {
	_, err := pb.NewKVClient(c.conn).Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true})
	if errors.Is(rpctypes.Error(err), rpctypes.ErrCompacted) {
		return nil
	}
	return explain("compact", err)
}

// Defragment rewrites the member's database. It serves nothing meanwhile, and goes
// on if the caller leaves.
func (c *Client) Defragment(ctx context.Context) error {
	_, err := pb.NewMaintenanceClient(c.conn).Defragment(ctx, &pb.DefragmentRequest{})
	return explain("defragment", err)
}

// ClearNoSpace takes back every member's NOSPACE alarm.
func (c *Client) ClearNoSpace(ctx context.Context) error {
	alarms, err := c.alarms(ctx)
	for _, a := range alarms {
		if a.Kind != state.NoSpace {
			continue
		}
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: a.Member, Alarm: pb.AlarmType_NOSPACE}
		if _, err := pb.NewMaintenanceClient(c.conn).Alarm(ctx, request); err != nil {
			return explain("clear the alarm", err)
		}
	}
	return err
}
