package upstream

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/model/yamltree"
)

var auditStages = []string{"RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"}

// CheckAuditPolicy reports what in an audit policy would keep the API server from starting.
func CheckAuditPolicy(e *yamltree.Element) {
	checkStages(e)
	if rules := e.Get("rules"); len(rules.Items()) == 0 {
		rules.Fail("needs at least one rule; to log nothing, give [{level: None}]")
	}
	for _, rule := range e.Get("rules").Items() {
		checkStages(rule)
		urls := rule.Get("nonResourceURLs")
		if len(urls.Items()) > 0 && len(rule.Get("resources").Items())+len(rule.Get("namespaces").Items()) > 0 {
			urls.FailKey("a rule has nonResourceURLs, or resources and namespaces, not both")
		}
		for _, url := range urls.Items() {
			if fixed := strings.TrimSuffix(url.Text(), "*"); fixed != "" && fixed[0] != '/' || strings.Contains(fixed, "*") {
				url.Fail("must start with /, and may have a * only at its end")
			}
		}
		for _, resources := range rule.Get("resources").Items() {
			group := resources.Get("group")
			namesOne := group.Text() != "" && group.Text() != "*"
			if namesOne && len(validation.IsDNS1123Subdomain(group.Text())) > 0 {
				group.Fail("%s is not an API group; give it without a version, such as apps", yamltree.Quote(group.Text()))
			}
			if names := resources.Get("resourceNames"); len(names.Items()) > 0 && len(resources.Get("resources").Items()) == 0 {
				names.FailKey("needs resources beside it")
			}
		}
	}
}

func checkStages(e *yamltree.Element) {
	for _, stage := range e.Get("omitStages").Items() {
		stage.CheckChoice(auditStages)
	}
}
