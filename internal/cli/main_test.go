package cli

import (
	"testing"

	"github.com/slipway-k8s/slipway/test/fakes/awstest"
)

func TestMain(m *testing.M) { awstest.Main(m) }
