package spec

import (
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"
)

var auditStages = []string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"}

func readNamespaces(e *element) Namespaces {
	e.expect(yaml.SequenceNode, "a list")
	var names Namespaces
	for _, item := range e.items() {
		item.expect(yaml.ScalarNode, "text")
		names = append(names, item.ReadText())
	}
	return names
}

// check finds what would keep the API server from starting, and drops what has no effect.
func (p *AuditPolicy) check(e *element) {
	p.APIVersion, p.Kind, p.Metadata = "", "", PolicyMetadata{}
	CheckAuditPolicy(e)
}

// CheckAuditPolicy reports what in an audit policy would keep the API server from starting.
func CheckAuditPolicy(e *element) {
	checkStages(e)
	if rules := e.get("rules"); len(rules.items()) == 0 {
		rules.fail("needs at least one rule; to log nothing, give [{level: None}]")
	}
	for _, rule := range e.get("rules").items() {
		checkStages(rule)
		urls := rule.get("nonResourceURLs")
		if len(urls.items()) > 0 && len(rule.get("resources").items())+len(rule.get("namespaces").items()) > 0 {
			urls.failKey("a rule has nonResourceURLs, or resources and namespaces, not both")
		}
		for _, url := range urls.items() {
			if fixed := strings.TrimSuffix(url.text(), "*"); fixed != "" && fixed[0] != '/' || strings.Contains(fixed, "*") {
				url.fail("must start with /, and may have a * only at its end")
			}
		}
		for _, resources := range rule.get("resources").items() {
			if group := resources.get("group"); group.text() != "" && group.text() != "*" && len(validation.IsDNS1123Subdomain(group.text())) > 0 {
				group.fail("%s is not an API group; give it without a version, such as apps", quote(group.text()))
			}
			if names := resources.get("resourceNames"); len(names.items()) > 0 && len(resources.get("resources").items()) == 0 {
				names.failKey("needs resources beside it")
			}
		}
	}
}

func checkStages(e *element) {
	for _, stage := range e.get("omitStages").items() {
		stage.CheckChoice(auditStages)
	}
}
