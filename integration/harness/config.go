package harness

import (
	"fmt"
	"strings"
)

// ClientKey is the key that a question carries unless it says otherwise.
const ClientKey = "client-secret"

// Directive returns the combos directive that has these lines. As in all the
// tests' configs, a semicolon ends a line and UPSTREAM is the providers' host.
//
// It adds providers a to d, whose keys are key-of-a and so on; "provider a {"
// opens that provider's block. Unless the lines say who may ask, it adds
// ClientKey as an admin's.
func Directive(lines string) string {
	for p := range strings.SplitSeq("abcd", "") {
		declared := fmt.Sprintf("provider %s http://UPSTREAM/%[1]s/v1 {; key key-of-%[1]s", p)
		if short := "provider " + p + " {"; strings.Contains(lines, short) {
			lines = strings.Replace(lines, short, declared, 1)
		} else {
			lines += ";" + declared + "; }"
		}
	}
	if !strings.Contains(lines, "client_key") && !strings.Contains(lines, "allow_anonymous") {
		lines += "; client_key " + ClientKey + " {; admin; }"
	}
	return "combos {;" + lines + "; };"
}

// Expand turns a test's config into Caddyfile text, with the providers at host.
func Expand(config, host string) string {
	return strings.NewReplacer(";", "\n", "UPSTREAM", host).Replace(config)
}
