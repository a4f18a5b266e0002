package script

import (
	"fmt"
	"strings"
)

// Declare adds providers a to d, served by an Upstream at host, to the lines of
// a combos block in which a semicolon ends a line. Where they already have
// "provider a {", that opens the provider's block.
func Declare(lines, host string) string {
	for p := range strings.SplitSeq("abcd", "") {
		declared := fmt.Sprintf("provider %s http://%s/%[1]s/v1 {; key key-of-%[1]s", p, host)
		if short := "provider " + p + " {"; strings.Contains(lines, short) {
			lines = strings.Replace(lines, short, declared, 1)
		} else {
			lines += ";" + declared + "; }"
		}
	}
	return lines
}
