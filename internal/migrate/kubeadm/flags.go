// Package kubeadm reads the files that kubeadm leaves on a host. It does no I/O.
package kubeadm

import (
	"maps"
	"strings"
)

// Flags maps a flag's name, without dashes, to its values in order.
type Flags map[string][]string

// ParseFlags reads a command line without its program. The programs of Kubernetes
// take no other arguments, so a word after a bare flag is that flag's value.
func ParseFlags(words []string) Flags {
	flags := Flags{}
	for i := 0; i < len(words); i++ {
		if !strings.HasPrefix(words[i], "-") {
			continue
		}
		name, value, given := strings.Cut(strings.TrimLeft(words[i], "-"), "=")
		switch {
		case given:
		case i+1 < len(words) && !strings.HasPrefix(words[i+1], "-"):
			i++
			value = words[i]
		default:
			value = "true"
		}
		flags[name] = append(flags[name], value)
	}
	return flags
}

// Last returns the value that counts, or "".
func (f Flags) Last(name string) string {
	if values := f[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// The variables through which kubeadm's unit gives the kubelet flags.
const (
	ArgsVariable      = "KUBELET_KUBEADM_ARGS"
	extraArgsVariable = "KUBELET_EXTRA_ARGS"
)

// KubeletSettings returns the flags and other variables of a kubelet. It starts from those of the
// running process, and overlays what the environment files would give the next start.
func KubeletSettings(running []string, files ...string) (Flags, map[string]string) {
	flags, env := ParseFlags(running), map[string]string{}
	for _, text := range files {
		maps.Copy(env, parseEnvironment(text))
	}
	// A flag in both keeps both values: the kubelet adds up some, such as feature gates.
	maps.Copy(flags, ParseFlags(splitWords(env[ArgsVariable]+" "+env[extraArgsVariable])))
	delete(env, ArgsVariable)
	delete(env, extraArgsVariable)
	return flags, env
}

// parseEnvironment reads a file as systemd's EnvironmentFile does.
func parseEnvironment(text string) map[string]string {
	env := map[string]string{}
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		name, _, assigns := strings.Cut(line, "=")
		if bare := strings.TrimSpace(name); !assigns || bare == "" || strings.ContainsAny(bare, "#; \t") {
			text = rest
			continue
		}
		env[strings.TrimSpace(name)], text = readValue(strings.TrimLeft(text[len(name)+1:], " \t"))
	}
	return env
}

// readValue reads up to the end of a line that is neither quoted nor continued. Quotes
// count only around the value: those inside it are for splitWords.
func readValue(text string) (value, rest string) {
	var out strings.Builder
	var quote byte
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case i == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case c == '\\' && quote != '\'' && i+1 < len(text):
			if i++; text[i] != '\n' {
				out.WriteByte(text[i])
			}
		case c == '\n' && quote == 0:
			return strings.TrimSpace(out.String()), text[i+1:]
		default:
			out.WriteByte(c)
		}
	}
	return strings.TrimSpace(out.String()), ""
}

// splitWords splits a variable as systemd does where it stands alone on a command line.
func splitWords(text string) []string {
	var words []string
	var word strings.Builder
	var quote rune
	for _, c := range text + " " {
		switch {
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0 || !strings.ContainsRune(" \t\r\n", c):
			word.WriteRune(c)
		case word.Len() > 0:
			words = append(words, word.String())
			word.Reset()
		}
	}
	return words
}
