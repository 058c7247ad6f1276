package spec

import (
	"net/netip"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway-k8s/slipway/internal/release"
)

var (
	jumpsType = reflect.TypeFor[Jumps]()
	valueType = reflect.TypeFor[Value]()
)

// decode fills out from e. What does not fit is reported and left zero, and
// lists keep their length, so that later checks can pair items with elements.
func decode(e *element, out reflect.Value) {
	switch out := out.Addr().Interface().(type) {
	case *release.Version:
		*out = readVersion(e)
	case *netip.Prefix:
		*out = readRange(e)
	case *netip.Addr:
		*out = readNameserver(e)
	case *Addresses:
		*out = readAddresses(e)
	case *Mode:
		*out = readMode(e)
	case *int:
		*out = readPort(e)
	case *Count:
		*out = Count(readInt(e, 1, MaxNodes))
	case *PrefixLength:
		*out = PrefixLength(readInt(e, 1, 128))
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
	case *bool:
		*out = readBool(e)
	case **bool:
		*out = new(readBool(e))
	case **string:
		*out = new(readText(e))
	case *Namespaces:
		*out = readNamespaces(e)
	case **Anonymous:
		*out = &Anonymous{}
		decodeStruct(e, reflect.ValueOf(*out).Elem())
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
		decodeByKind(e, reflect.ValueOf(out).Elem())
	}
}

func decodeByKind(e *element, out reflect.Value) {
	switch out.Kind() {
	case reflect.Struct:
		decodeStruct(e, out)
	case reflect.Slice:
		if !e.expect(yaml.SequenceNode, "a list") {
			return
		}
		out.Set(reflect.MakeSlice(out.Type(), len(e.children), len(e.children)))
		for i, item := range e.children {
			if !item.given() || item.is(yaml.ScalarNode) && item.text() == "" {
				item.fail("the item is empty")
			}
			decode(item, out.Index(i))
		}
	case reflect.Map:
		if !e.expect(yaml.MappingNode, "a mapping") || len(e.children) == 0 {
			return
		}
		out.Set(reflect.MakeMapWithSize(out.Type(), len(e.children)))
		for _, child := range e.children {
			value := reflect.New(out.Type().Elem()).Elem()
			if child.given() {
				decode(child, value)
			}
			out.SetMapIndex(reflect.ValueOf(child.name()), value)
		}
	default:
		out.SetString(readText(e))
	}
}

func decodeStruct(e *element, out reflect.Value) {
	if !e.expect(yaml.MappingNode, "a mapping") {
		return
	}
	eachField(e, out.Type(), func(f field, child *element) {
		target := out.FieldByIndex(f.goField.Index)
		switch {
		case !child.given():
		case f.command:
			target.Set(reflect.ValueOf(readCommand(child)))
		case f.upstream:
			target.SetBytes(readConfig(child, f.typ))
		default:
			decode(child, target)
			if f.enum != nil {
				for _, choice := range child.oneOrMany() {
					checkChoice(choice, f.enum)
				}
			}
		}
	})
	for _, f := range fieldsOf(out.Type()) {
		if !f.required {
			continue
		}
		if child := e.get(f.key); child.text() == "" && !child.is(yaml.SequenceNode) && !child.is(yaml.MappingNode) {
			if f.enum != nil {
				child.fail("is required; use %s", orList(f.enum))
			}
			child.fail("is required")
		}
	}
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
		lines[name] = flag.key.Line
		var values []string
		for _, item := range flag.oneOrMany() {
			item.expect(yaml.ScalarNode, "text")
			values = append(values, readText(item))
		}
		args[name] = values
	}
	return args
}

func readValue(e *element) Value {
	if e.is(yaml.MappingNode) {
		return Value{Secret: readSecret(e)}
	}
	return Value{Text: readText(e)}
}

var envPattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

const envAdvice = "is not the name of an environment variable: use letters, digits and _, and do not start with a digit"

func readSecret(e *element) *Secret {
	s := &Secret{}
	if !e.expect(yaml.MappingNode, "a secret, {env: NAME} or {file: PATH}") {
		return s
	}
	before := len(*e.problems)
	decodeStruct(e, reflect.ValueOf(s).Elem())
	switch {
	case len(*e.problems) > before:
	case (s.Env == "") == (s.File == ""):
		e.fail("a secret has either env or file")
	case s.Env != "" && !envPattern.MatchString(s.Env):
		e.get("env").fail(envAdvice)
	}
	return s
}
