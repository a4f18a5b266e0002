package syntax

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycombo/caddy-combo/internal/mistakes"
)

// An Option reads one option. The dispenser holds only that option's line and
// block, and stands on its name.
type Option func(d *caddyfile.Dispenser) error

// Options are a block's options by name.
type Options map[string]Option

const (
	// Repeats ends the name of an option that may be given more than once.
	Repeats = "..."

	// Otherwise is the name of an option that reads every line which no other
	// option takes. A block that has none refuses such lines.
	Otherwise = ""
)

// Has reports whether there is an option of that name.
func (o Options) Has(name string) bool { return o[name] != nil || o[name+Repeats] != nil }

// Unknown returns the error for a line that is none of the options.
func (o Options) Unknown(d *caddyfile.Dispenser) error {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if name != Otherwise {
			names = append(names, strings.TrimSuffix(name, Repeats))
		}
	}
	if len(names) == 0 {
		return d.Errf("unknown option %s: this block takes none", quoted(d.Val()))
	}
	return d.Errf("unknown option %s; this block takes %s", quoted(d.Val()), strings.Join(names, ", "))
}

// quoted returns a stray word as an error may show it. A long word with digits is
// likely to be a key that was pasted in the wrong place, and errors are logged.
func quoted(word string) string {
	const shortestKey = 20
	if len(word) >= shortestKey && strings.ContainsAny(word, "0123456789") {
		return "(not shown, since it may be a key)"
	}
	return strconv.Quote(word)
}

// Block reads the block, if any, that opens after the current token. It reads on
// past a mistake, and returns them all.
func Block(d *caddyfile.Dispenser, options Options) error {
	var found mistakes.List
	if d.NextArg() {
		found.Add(d.Errf("unexpected argument %s", quoted(d.Val())))
		d.RemainingArgs()
	}
	seen := make(map[string]bool)
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name := d.Val()
		var option Option
		switch {
		case options[name+Repeats] != nil:
			option = options[name+Repeats]
		case seen[name]:
			option = givenTwice
		case options[name] != nil:
			option = options[name]
			seen[name] = true
		case options[Otherwise] != nil:
			option = options[Otherwise]
		default:
			option = options.Unknown
		}
		found.Add(readOption(d.NewFromNextSegment(), option))
	}
	return found.Err()
}

func givenTwice(d *caddyfile.Dispenser) error { return d.Errf("%s is given twice", d.Val()) }

// readOption reads one option's line and block, and refuses what is left over.
func readOption(segment *caddyfile.Dispenser, option Option) error {
	segment.Next()
	name := segment.Val()
	if err := option(segment); err != nil {
		return err
	}
	for segment.Next() {
		// A reader of a block may stop short of the closing brace.
		if left := segment.Val(); left != "}" {
			return segment.Errf("%s: unexpected %s", name, quoted(left))
		}
	}
	return nil
}

// Nested returns an option that reads a block.
func Nested(options Options) Option {
	return func(d *caddyfile.Dispenser) error { return Block(d, options) }
}

// Value reads an option's next argument. The parse function reports whether the
// argument is good, and want says in an error what would have been.
func Value(want string, parse func(string) bool) Option {
	return func(d *caddyfile.Dispenser) error {
		if !d.NextArg() {
			return d.Errf("%s needs %s", optionName(d), want)
		}
		if !parse(d.Val()) {
			return d.Errf("%s needs %s, not %q", optionName(d), want, d.Val())
		}
		return nil
	}
}

// optionName returns the first token of an option, and leaves the dispenser as it is.
func optionName(d *caddyfile.Dispenser) string {
	cursor := *d
	cursor.Reset()
	cursor.Next()
	return cursor.Val()
}

// All reads several arguments in turn.
func All(options ...Option) Option {
	return func(d *caddyfile.Dispenser) error {
		for _, option := range options {
			if err := option(d); err != nil {
				return err
			}
		}
		return nil
	}
}

// Optional reads a value into a pointer, for an option where zero differs from
// leaving it out.
func Optional[T any](into **T, read func(*T) Option) Option {
	return func(d *caddyfile.Dispenser) error {
		*into = new(T)
		return read(*into)(d)
	}
}

// Flag reads an option that has no argument.
func Flag(into *bool) Option {
	return func(*caddyfile.Dispenser) error {
		*into = true
		return nil
	}
}

// Text reads one argument that is not empty.
func Text(into *string) Option {
	return Value("a value", func(arg string) bool {
		*into = arg
		return arg != ""
	})
}

// List reads one or more arguments onto a list.
func List(into *[]string) Option {
	return func(d *caddyfile.Dispenser) error {
		var first string
		err := Text(&first)(d)
		*into = append(*into, first)
		*into = append(*into, d.RemainingArgs()...)
		return err
	}
}

// Int reads a whole number that is not below the minimum.
func Int(into *int, minimum int) Option {
	return Value("a whole number of at least "+strconv.Itoa(minimum), func(arg string) bool {
		n, err := strconv.ParseInt(arg, 10, 32)
		*into = int(n)
		return err == nil && *into >= minimum
	})
}

// Number reads a number that is not negative.
func Number(into *float64) Option {
	return Value("a number of at least 0", func(arg string) bool {
		n, err := strconv.ParseFloat(arg, 64)
		*into = n
		return err == nil && n >= 0 && !math.IsInf(n, 0)
	})
}

// Duration reads a duration above zero.
func Duration(into *caddy.Duration) Option {
	return Value("a duration above zero, such as 30s", func(arg string) bool {
		return parseDuration(into, arg) && *into > 0
	})
}

// DurationOrZero reads a duration that is not negative.
func DurationOrZero(into *caddy.Duration) Option {
	return Value("a duration, such as 500ms", func(arg string) bool {
		return parseDuration(into, arg) && *into >= 0
	})
}

// DurationOrOff reads a duration above zero, or off as -1.
func DurationOrOff(into *caddy.Duration) Option {
	return Value("a duration above zero, or off", func(arg string) bool {
		if arg == "off" {
			*into = -1
			return true
		}
		return parseDuration(into, arg) && *into > 0
	})
}

func parseDuration(into *caddy.Duration, arg string) bool {
	d, err := caddy.ParseDuration(arg)
	*into = caddy.Duration(d)
	return err == nil
}
