package validate

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/certs"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// ReadVersion reads a version of Kubernetes that Slipway supports.
func ReadVersion(e *yamltree.Element) release.Version {
	v, err := release.ParseVersion(e.ReadText())
	if err != nil {
		e.Fail("%s is not a full version such as v1.34.3", yamltree.Quote(e.Text()))
	} else if err := v.CheckSupported(); err != nil {
		e.Fail("%v", err)
	}
	return v
}

var percentage = regexp.MustCompile(`^(100|[1-9]\d?) ?%$`)

// ReadCountOrPercentage reads a count from 1, or a percentage from 1% to 100%.
func ReadCountOrPercentage(e *yamltree.Element) intstr.IntOrString {
	text := e.ReadText()
	if match := percentage.FindStringSubmatch(text); match != nil {
		return intstr.FromString(match[1] + "%")
	}
	if !e.Failed && e.IsWholeNumber() {
		return intstr.FromInt32(int32(e.ReadInt(1, math.MaxInt32)))
	}
	count, err := strconv.ParseInt(text, 10, 32)
	if err != nil || count < 1 || e.HasLeadingZero() {
		e.Fail("must be a count from 1, or a whole percentage from 1%% to 100%%, not %s", yamltree.Quote(text))
	}
	return intstr.FromInt32(int32(count))
}

// ReadTimeout reads a duration that is longer than zero.
func ReadTimeout(e *yamltree.Element) metav1.Duration {
	timeout, err := time.ParseDuration(e.ReadText())
	if err != nil {
		e.Fail("must be a duration with a unit (s, m or h), such as 90s or 10m, not %s", yamltree.Quote(e.Text()))
	} else if timeout <= 0 {
		e.Fail("must be longer than zero")
	}
	return metav1.Duration{Duration: timeout}
}

// Count is a number from one to the most nodes that a cluster may have.
type Count int

// Certificates checks certificates that are given in place, and normalises *value. It leaves a path
// alone.
func Certificates(e *yamltree.Element, value *string) {
	if *value == "" || certs.LocalPath(*value) != "" {
		return
	}
	bundle, err := certs.NormalizeBundle(*value)
	if err != nil {
		e.Fail("%v", err)
		return
	}
	*value = bundle
}

// NoPrivateKey reports private keys at or below e. It is for the parts of a static pod that anyone who
// may view pods can read.
func NoPrivateKey(e *yamltree.Element) {
	if certs.HoldsPrivateKey(e.Text()) {
		e.Fail("holds a private key, which anyone who may view pods could read; give it as the content of an entry under files")
	}
	for _, part := range slices.Concat(e.Keys(), e.Items()) {
		NoPrivateKey(part)
	}
}
