package caddyfile

import (
	"os"
	"regexp"
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
)

// withOtherBlocks returns the mistakes of the block that starts at place, together
// with those of the Caddyfile's other combos blocks.
//
// Caddy stops at the first block that fails, and shows a block nothing of the
// others. So the file is read again. It may not be what Caddy is adapting, as when
// the config came through the admin API. It is trusted only if one of its blocks
// has exactly these mistakes.
func withOtherBlocks(place string, err error) error {
	file := outerFile(place)
	info, statErr := os.Stat(file)
	if statErr != nil || !info.Mode().IsRegular() {
		return err // A pipe cannot be read twice.
	}
	text, readErr := os.ReadFile(file)
	if readErr != nil {
		return err
	}
	servers, parseErr := caddyfile.Parse(file, text)
	if parseErr != nil {
		return err
	}

	var all mistakes.List
	trusted := false
	for _, found := range checkBlocks(servers) {
		trusted = trusted || found.Error() == err.Error()
		all.Add(found)
	}
	if !trusted {
		return err
	}
	return inLineOrder(all)
}

// fileInPlace finds the file's name in a place. If the place was imported, it finds
// that of the file which imported it.
var fileInPlace = regexp.MustCompile(`^(?:.* import chain \[')?(.*?):\d+(?: \(import.*)?$`)

func outerFile(place string) string { return fileInPlace.ReplaceAllString(place, "$1") }

// checkBlocks reads every combos block, and returns the error of each that has one.
func checkBlocks(servers []caddyfile.ServerBlock) []error {
	var found []error
	global := globalOption{places: make(places)}
	for _, server := range servers {
		for _, d := range combosBlocks(server) {
			var err error
			if len(server.Keys) == 0 { // Only the global options have no address.
				err = global.read(d)
			} else {
				_, err = readDirective(d, global)
			}
			if err != nil {
				found = append(found, err)
			}
		}
	}
	return found
}

// combosBlocks returns the combos blocks of a site, those inside other directives
// too. Each dispenser stands on the token before the block's opening brace.
func combosBlocks(server caddyfile.ServerBlock) []*caddyfile.Dispenser {
	var blocks []*caddyfile.Dispenser
	for _, segment := range server.Segments {
		d := caddyfile.NewDispenser(segment)
		for d.Next() {
			if d.Val() != name {
				d.RemainingArgs()
				continue
			}
			tokens := d.NextSegment()
			brace := slices.IndexFunc(tokens, func(t caddyfile.Token) bool { return t.Text == "{" })
			if brace < 0 {
				continue
			}
			// Between the name and the brace there may be a matcher, which is Caddy's to read.
			block := caddyfile.NewDispenser(slices.Concat(tokens[:1], tokens[brace:]))
			block.Next()
			blocks = append(blocks, block)
		}
	}
	return blocks
}
