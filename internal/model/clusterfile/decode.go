package clusterfile

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/model/clusterfile/owned"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/upstream"
	"github.com/slipway-k8s/slipway/internal/model/clusterfile/validate"
	"github.com/slipway-k8s/slipway/internal/model/release"
	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

// fileSchema tells yamltree how to read a cluster file, and the local files that it names.
var fileSchema = &yamltree.Schema{
	ReadType:  readType,
	ReadField: readField,
	Embedded:  embeddedType,
	Opaque:    []reflect.Type{reflect.TypeFor[Jumps](), reflect.TypeFor[Value]()},
}

// embeddedType returns the upstream configuration that a field's config tag names, or nil.
func embeddedType(f yamltree.Field) reflect.Type { return upstream.ConfigType(f.Tag.Get("config")) }

func isCommand(f yamltree.Field) bool { return f.Tag.Get("command") == "true" }

// readField fills *out if the field holds a command or an upstream configuration, and reports whether it does.
func readField(e *yamltree.Element, f yamltree.Field, out any) bool {
	switch config := embeddedType(f); {
	case isCommand(f):
		*out.(*[]string) = validate.ReadCommand(e)
	case config != nil:
		*out.(*json.RawMessage) = upstream.ReadConfig(e, config)
	default:
		return false
	}
	return true
}

// readType fills *out if its type is written in a form of its own, and reports whether it is.
func readType(e *yamltree.Element, out any) bool {
	switch out := out.(type) {
	case *release.Version:
		*out = validate.ReadVersion(e)
	case *netip.Prefix:
		*out = validate.ReadRange(e)
	case *netip.Addr:
		*out = validate.ReadNameserver(e)
	case *Addresses:
		*out = readAddresses(e)
	case *Mode:
		*out = Mode(validate.ReadMode(e))
	case *int:
		*out = validate.ReadPort(e)
	case *Count:
		*out = Count(e.ReadInt(1, MaxNodes))
	case *PrefixLength:
		*out = PrefixLength(e.ReadInt(1, 128))
	case *Paths:
		*out = readPaths(e)
	case *Runtime:
		*out = readRuntime(e)
	case *Chart:
		*out = readChart(e)
	case *Values:
		*out = readValues(e)
	case *Server:
		*out = readServer(e)
	case *Manifest:
		*out = readManifest(e)
	case *Namespaces:
		*out = readNamespaces(e)
	case **Anonymous:
		*out = &Anonymous{}
		e.DecodeStruct(*out)
	case **Authentication:
		*out = &Authentication{}
		readInlineOrPath(e, *out, &(*out).localFile)
	case **AuditPolicy:
		*out = &AuditPolicy{}
		readInlineOrPath(e, *out, &(*out).localFile)
	case *intstr.IntOrString:
		*out = validate.ReadCountOrPercentage(e)
	case *metav1.Duration:
		*out = validate.ReadTimeout(e)
	case *Lifetime:
		*out = readLifetime(e)
	case *[]Taint:
		*out = readTaints(e)
	case *Args:
		*out = readArgs(e)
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

func readAddresses(e *yamltree.Element) Addresses {
	var addresses Addresses
	families := yamltree.FirstSeen[int]{}
	for _, item := range e.OneOrMany() {
		addr := validate.ReadAddress(item)
		if addresses = append(addresses, addr); families.Again(addr.BitLen(), item) != nil {
			e.Fail("give one address, or one IPv4 and one IPv6 address")
		}
	}
	if len(addresses) == 0 {
		e.Fail("give one address, or one IPv4 and one IPv6 address")
	}
	return addresses
}

var flagPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

func readArgs(e *yamltree.Element) Args {
	if !e.Expect(yaml.MappingNode, `a mapping of flags to values, such as {v: "2"}`) || len(e.Children) == 0 {
		return nil
	}
	args := Args{}
	lines := map[string]int{}
	for _, flag := range e.Children {
		name := owned.FlagName(flag)
		usual := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		switch {
		case lines[name] != 0:
			flag.FailKey("duplicate flag; it is also on line %d", lines[name])
		case name != usual && flagPattern.MatchString(usual):
			flag.FailKey("flags are written in lower case with dashes; did you mean %s?", yamltree.Quote(usual))
		case !flagPattern.MatchString(name):
			flag.FailKey("is not the name of a flag; write NAME: VALUE")
		}
		lines[name] = flag.KeyLine()
		var values []string
		for _, item := range flag.OneOrMany() {
			item.Expect(yaml.ScalarNode, "text")
			values = append(values, item.ReadText())
		}
		args[name] = values
	}
	return args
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
