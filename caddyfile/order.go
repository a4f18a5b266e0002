package caddyfile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
)

// inLineOrder returns the mistakes as one error, sorted by file and then by line.
// They are found in another order: those of reading first, and then rule by rule.
func inLineOrder(found mistakes.List) error {
	slices.SortStableFunc(found, func(a, b error) int {
		fileA, lineA := lineOf(a)
		fileB, lineB := lineOf(b)
		return cmp.Or(strings.Compare(fileA, fileB), cmp.Compare(lineA, lineB))
	})
	return found.Err()
}

// fileAndLine finds the file and the line in the words that placesIn returns. A conflict
// names two places, and the second one is to blame.
var fileAndLine = regexp.MustCompile(`^(?:.* and at )?(.*?):(\d+)(?:$|[ ,])`)

// lineOf returns where a mistake was written. The line is 0 if that is not known.
func lineOf(mistake error) (file string, line int) {
	match := fileAndLine.FindStringSubmatch(placesIn(mistake))
	if match == nil {
		return "", 0
	}
	line, _ = strconv.Atoi(match[2]) // The pattern has found digits.
	return match[1], line
}
