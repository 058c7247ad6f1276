package convert

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/slipway-k8s/slipway/internal/migrate/convert/input"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// fail notes a place that keeps the input from being converted. Reading goes on,
// so that all are reported together. A nil value stands for the file.
func (c *conversion) fail(v *input.Value, reason string) {
	at := input.Field{File: c.in.File, Reason: reason}
	if v != nil {
		at = v.Place(reason)
	}
	// The hosts of a range share a place.
	if n := len(c.failures); n == 0 || c.failures[n-1] != at {
		c.failures = append(c.failures, at)
	}
}

var (
	nodeMention = regexp.MustCompile(`nodes\[(\d+)\]( on line \d+)?`)
	lineMention = regexp.MustCompile(`,? on line \d+`)
	rangeFlags  = strings.NewReplacer("network.podCIDRs", "--pod-cidr", "network.serviceCIDRs", "--service-cidr")
)

// explainProblems restates the problems of the finished cluster file in terms of the input, because the
// user never sees that file. They come from fields that conflict.
func (c *conversion) explainProblems(err error) error {
	problems, ok := errors.AsType[yamltree.Problems](err)
	if !ok {
		return err
	}
	for _, p := range problems {
		reason := nodeMention.ReplaceAllStringFunc(p.Message, func(mention string) string {
			if host := c.hostIn(mention); host != nil {
				return host.Path()
			}
			return mention
		})
		reason = rangeFlags.Replace(lineMention.ReplaceAllString(reason, ""))
		host := c.hostIn(p.Path)
		if host == nil && p.Path != "" {
			reason = rangeFlags.Replace(strings.TrimSuffix(p.Path, "[0]")) + ": " + reason
		}
		c.fail(host, reason)
	}
	return c.failures
}

// hostIn returns the input's entry for the node that the text names, or nil.
func (c *conversion) hostIn(text string) *input.Value {
	if m := nodeMention.FindStringSubmatch(text); m != nil {
		if i, err := strconv.Atoi(m[1]); err == nil && i < len(c.hosts) {
			return c.hosts[i]
		}
	}
	return nil
}
