package config

import (
	"fmt"
	"regexp"
)

var placeholder = regexp.MustCompile(`\{(env|file)\.[^{}]+\}`)

// checkNoPlaceholder refuses a placeholder in a name. It is not replaced there, so a
// provider would be asked for a model called {env.MODEL}.
func checkNoPlaceholder(name string) error {
	if found := placeholder.FindString(name); found != "" {
		return fmt.Errorf("%s is not replaced in a name; in a Caddyfile, write a variable as {$NAME}", found)
	}
	return nil
}
