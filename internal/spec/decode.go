package spec

import (
	"encoding/json"
	"net/netip"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/release"
)

// fileSchema tells yamltree how to read a cluster file, and the local files that it names.
var fileSchema = &Schema{
	ReadType:  readType,
	ReadField: readField,
	Embedded:  embeddedType,
	Opaque:    []reflect.Type{reflect.TypeFor[Jumps](), reflect.TypeFor[Value]()},
}

// embeddedType returns the upstream configuration that a field's config tag names, or nil.
func embeddedType(f Field) reflect.Type { return configType(f.Tag.Get("config")) }

func isCommand(f Field) bool { return f.Tag.Get("command") == "true" }

// readField fills *out if the field holds a command or an upstream configuration, and reports whether it does.
func readField(e *element, f Field, out any) bool {
	switch config := embeddedType(f); {
	case isCommand(f):
		*out.(*[]string) = readCommand(e)
	case config != nil:
		*out.(*json.RawMessage) = readConfig(e, config)
	default:
		return false
	}
	return true
}

// readType fills *out if its type is written in a form of its own, and reports whether it is.
func readType(e *element, out any) bool {
	switch out := out.(type) {
	case *release.Version:
		*out = readVersion(e)
	case *netip.Prefix:
		*out = readRange(e)
	case *netip.Addr:
		*out = readNameserver(e)
	case *Addresses:
		*out = readAddresses(e)
	case *Mode:
		*out = Mode(readMode(e))
	case *int:
		*out = readPort(e)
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
		readPlaceOrPath(e, *out, &(*out).localFile)
	case **AuditPolicy:
		*out = &AuditPolicy{}
		readPlaceOrPath(e, *out, &(*out).localFile)
	case *intstr.IntOrString:
		*out = readCountOrPercentage(e)
	case *metav1.Duration:
		*out = readTimeout(e)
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

func readAddresses(e *element) Addresses {
	var addresses Addresses
	families := firstSeen[int]{}
	for _, item := range e.oneOrMany() {
		addr := readAddress(item)
		if addresses = append(addresses, addr); families.again(addr.BitLen(), item) != nil {
			e.fail("give one address, or one IPv4 and one IPv6 address")
		}
	}
	if len(addresses) == 0 {
		e.fail("give one address, or one IPv4 and one IPv6 address")
	}
	return addresses
}

var flagPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)

// flagName is a key of args without the dashes that people put before it.
func flagName(e *element) string { return strings.TrimLeft(e.name(), "-") }

func readArgs(e *element) Args {
	if !e.expect(yaml.MappingNode, `a mapping of flags to values, such as {v: "2"}`) || len(e.children) == 0 {
		return nil
	}
	args := Args{}
	lines := map[string]int{}
	for _, flag := range e.children {
		name := flagName(flag)
		usual := strings.ToLower(strings.ReplaceAll(name, "_", "-"))
		switch {
		case lines[name] != 0:
			flag.failKey("duplicate flag; it is also on line %d", lines[name])
		case name != usual && flagPattern.MatchString(usual):
			flag.failKey("flags are written in lower case with dashes; did you mean %s?", quote(usual))
		case !flagPattern.MatchString(name):
			flag.failKey("is not the name of a flag; write NAME: VALUE")
		}
		lines[name] = flag.KeyLine()
		var values []string
		for _, item := range flag.oneOrMany() {
			item.expect(yaml.ScalarNode, "text")
			values = append(values, item.ReadText())
		}
		args[name] = values
	}
	return args
}

func readValue(e *element) Value {
	if e.is(yaml.MappingNode) {
		return Value{Secret: readSecret(e)}
	}
	return Value{Text: e.ReadText()}
}

var envPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

const envAdvice = "is not the name of an environment variable: use letters, digits and _, and do not start with a digit"

func readSecret(e *element) *Secret {
	s := &Secret{}
	if !e.expect(yaml.MappingNode, "a secret, {env: NAME} or {file: PATH}") {
		return s
	}
	before := len(e.Problems())
	e.DecodeStruct(s)
	switch {
	case len(e.Problems()) > before:
	case (s.Env == "") == (s.File == ""):
		e.fail("a secret has either env or file")
	case s.Env != "":
		checkEnvName(e.get("env"))
	}
	return s
}

// checkEnvName checks a value that names an environment variable.
func checkEnvName(e *element) {
	if !envPattern.MatchString(e.text()) {
		e.fail(envAdvice)
	}
}
