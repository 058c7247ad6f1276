package clusterfile

import (
	"encoding/json"
	"net/netip"
	"reflect"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/lifetime"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/networking"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/nodemeta"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/security"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// fileSchema tells yamltree how to read a cluster file, and the local files that it names.
var fileSchema = &yamltree.Schema{
	ReadType:  readType,
	ReadField: readField,
	Embedded:  upstream.EmbeddedType,
	Opaque:    []reflect.Type{reflect.TypeFor[Jumps](), reflect.TypeFor[Value]()},
}

func isCommand(f yamltree.Field) bool { return f.Tag.Get("command") == "true" }

// readField fills *out if the field holds a command or an upstream configuration, and reports whether it does.
// It makes local paths start at the cluster file's folder, whichever file has them.
func readField(e *yamltree.Element, f yamltree.Field, out any) bool {
	isLocal := f.Tag.Get("local") == "true"
	switch config := upstream.EmbeddedType(f); {
	case isCommand(f) && isLocal:
		*out.(*[]string) = validate.ReadLocalCommand(e)
	case isCommand(f):
		*out.(*[]string) = validate.ReadCommand(e)
	case isLocal:
		validate.RebasePaths(e)
		return false
	case config != nil:
		*out.(*json.RawMessage) = upstream.ReadConfig(e, config)
	default:
		return false
	}
	return true
}

// readType fills *out if its type is written in a form of its own, and reports whether it is.
func readType(e *yamltree.Element, out any) bool {
	if file, ok := out.(interface{ ReadPath(*yamltree.Element) bool }); ok && file.ReadPath(e) {
		return true
	}
	switch out := out.(type) {
	case *release.Version:
		*out = validate.ReadVersion(e)
	case *netip.Prefix:
		*out = validate.ReadRange(e)
	case *netip.Addr:
		*out = validate.ReadNameserver(e)
	case *networking.Addresses:
		*out = networking.ReadAddresses(e)
	case *Mode:
		*out = Mode(validate.ReadMode(e))
	case *int:
		*out = validate.ReadPort(e)
	case *validate.Count:
		*out = validate.Count(e.ReadInt(1, MaxNodes))
	case *networking.PrefixLength:
		*out = networking.PrefixLength(e.ReadInt(1, 128))
	case *Paths:
		*out = readPaths(e)
	case *Runtime:
		*out = readRuntime(e)
	case *Chart:
		*out = readChart(e)
	case *Values:
		if e.Expect(yaml.MappingNode, "a mapping") {
			out.JSON = e.ReadJSON()
		}
	case *networking.Server:
		*out = networking.ReadServer(e)
	case *Manifest:
		checkContainerEnv(e)
		out.Pod = upstream.ReadPod(e)
	case *KubeProxy:
		refuseSecrets(e.Get("env").Keys(), "anyone who may view pods can read kube-proxy's variables")
		return false
	case *security.Namespaces:
		e.Expect(yaml.SequenceNode, "a list")
		*out = yamltree.ReadTexts(e.Items())
	case *intstr.IntOrString:
		*out = validate.ReadCountOrPercentage(e)
	case *metav1.Duration:
		*out = validate.ReadTimeout(e)
	case *lifetime.Duration:
		*out = lifetime.Read(e)
	case *[]nodemeta.Taint:
		*out = nodemeta.ReadTaints(e)
	case *Args:
		*out = validate.ReadArgs(e)
	case *SSH:
		*out = readSSH(e)
	case *Jumps:
		*out = readJumps(e)
	case *Value:
		*out = readValue(e)
	case *Patch:
		*out = Patch(readValue(e))
	case **Secret:
		*out = readSecret(e)
	default:
		return false
	}
	return true
}

func readValue(e *yamltree.Element) Value {
	if e.Is(yaml.MappingNode) {
		return Value{Secret: readSecret(e)}
	}
	return Value{Text: e.ReadText()}
}

func readSecret(e *yamltree.Element) *Secret {
	s := &Secret{}
	if !e.Expect(yaml.MappingNode, "a secret, {env: NAME} or {file: PATH}") {
		return s
	}
	before := len(e.Problems())
	e.DecodeStruct(s)
	switch {
	case len(e.Problems()) > before:
	case (s.Env == "") == (s.File == ""):
		e.Fail("a secret has either env or file")
	case s.Env != "":
		validate.EnvName(e.Get("env"))
	}
	return s
}
