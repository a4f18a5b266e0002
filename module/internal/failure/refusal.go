package failure

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Refusal is an error as a repair reads it: what the provider says in its own words
// about the request. Its methods find names in it, and know nothing of what the
// request has. All its texts are in lower case.
type Refusal struct {
	// Rejected is false for a server's error. Local servers report a few refusals so.
	Rejected bool

	// said is the whole message, and own is the message without its quotations.
	said string
	own  string

	// complaint is own without its advice, which names what the provider does take.
	// core also lacks the conditions, such as "when thinking is enabled".
	complaint string
	core      string

	// param is the field that the error blames, if it has a place for that.
	param string

	// subject is own with the error's codes and param, as the wordings are looked for.
	subject string
}

// Refusal reads the failure as a refusal of that request. It returns nil if the failure
// is of another kind. It takes a pass over the request only if it finds a complaint.
func (f *Failure) Refusal(request *Request) *Refusal {
	rejected := f.Reason == RequestRejected
	switch subject := f.Upstream.subject; {
	case rejected && (anyComplaint.MatchString(subject) || selfContained.MatchString(subject)):
	case f.Reason == UpstreamError && (noImages.MatchString(subject) || ofTemplate.MatchString(subject)):
	default:
		return nil
	}

	r := &Refusal{Rejected: rejected, said: f.Upstream.words}
	r.own = ownWords(r.said, request)
	r.complaint = withoutClauses(r.own, adviceStart, sentenceEnd)
	r.core = withoutClauses(r.complaint, conditionStart, clauseEnd)

	// A param or a code with a space in it is not the name of anything, but an echo.
	isEcho := func(label string) bool { return strings.Contains(label, " ") }
	if param := f.Upstream.Param; param != pythonNull && !isEcho(param) {
		r.param = strings.ToLower(Clamp(param, maxWords))
	}
	codes := slices.DeleteFunc(slices.Clone(f.Upstream.codes), isEcho)
	r.subject = asSubject(r.own + " " + Clamp(strings.Join(codes, " "), maxWords) + " " + r.param)
	return r
}

// withoutClauses blanks out each part of the text from a start to the next end.
func withoutClauses(text string, start, end *regexp.Regexp) string {
	rest := []byte(text)
	for _, opening := range findAll(start, text, maxComplaints) {
		clause := stretch{start: opening.start, end: len(text)}
		if closing := end.FindStringIndex(text[opening.end:]); closing != nil {
			clause.end = opening.end + closing[0]
		}
		blank(rest, clause)
	}
	return string(rest)
}

// Says reports whether the error has that wording.
func (r *Refusal) Says(w Wording) bool { return w.pattern.MatchString(r.subject) }

// Blames reports whether the error is about a top-level field, which may be given as
// a path. The param is more exact than the message, so it decides if there is one.
func (r *Refusal) Blames(field string) bool {
	if r.param != "" {
		return namesAtTop(r.param, field)
	}
	return namesAtTop(r.core, field)
}

// Involves is like Blames, but also finds a field that is only a condition of the complaint.
func (r *Refusal) Involves(field string) bool {
	return r.Blames(field) || (r.param == "" && namesAtTop(r.complaint, field))
}

// Mentions reports whether the complaint has a name, at whatever depth of the request.
func (r *Refusal) Mentions(name string) bool {
	return len(occurrences(r.core, name)) > 0 || len(occurrences(r.param, name)) > 0
}

// Keywords returns those of a schema's keywords that the complaint names. A property or
// a tool of the same name does not count. Nor does a keyword that only says where the
// fault is, unless the place ends in it and no other is named.
//
// The common keywords are also ordinary words, and must be between quotation marks.
func (r *Refusal) Keywords(plain, common []string) []string {
	namedIn := func(texts ...string) []string {
		var named []string
		for _, keyword := range slices.Concat(plain, common) {
			names := func(text string) bool { return namesKeyword(text, keyword, slices.Contains(common, keyword)) }
			if slices.ContainsFunc(texts, names) {
				named = append(named, keyword)
			}
		}
		return named
	}
	complaint := onlyThese.ReplaceAllString(r.complaint, " ")
	if named := namedIn(place.ReplaceAllString(complaint, " ")); named != nil {
		return named
	}
	return namedIn(complaint, r.param)
}

func namesKeyword(text, keyword string, mustBeQuoted bool) bool {
	word, hasDollar := strings.CutPrefix(keyword, "$")
	return slices.ContainsFunc(occurrences(text, word), func(at stretch) bool {
		before, followsDollar := strings.CutSuffix(text[:at.start], "$")
		if followsDollar != hasDollar || beforeOwnName.MatchString(before) || beforeFurtherStep.MatchString(text[at.end:]) {
			return false
		}
		isQuoted := before != "" && strings.ContainsAny(before[len(before)-1:], "'\"`")
		return isQuoted || hasDollar || !mustBeQuoted
	})
}

// Quotes reports whether the error repeats a value of the request as a whole.
func (r *Refusal) Quotes(value string) bool {
	// A short value could be there by chance, unless it is between quotation marks.
	const longValue = 12
	value = strings.ToLower(unescape(value))
	if len(value) >= longValue {
		return strings.Contains(r.said, value) || strings.Contains(r.said, strings.ReplaceAll(value, `\`, `\\`))
	}
	complaint := onlyThese.ReplaceAllString(withoutClauses(r.said, adviceStart, sentenceEnd), " ")
	return slices.ContainsFunc([]string{"'", `"`, "`"}, func(mark string) bool {
		return strings.Contains(complaint, mark+value+mark)
	})
}

// Allows reports whether a value is among those that the error says are taken.
func (r *Refusal) Allows(value string) bool {
	list := allowedStart.FindStringIndex(r.own)
	if list == nil {
		return false
	}
	rest := r.own[list[1]:]
	if end := allowedEnd.FindStringIndex(rest); end != nil {
		rest = rest[:end[0]]
	}
	return len(occurrences(rest, value)) > 0
}

// AllowsOnly reports whether the error has a list of the only values that are taken, and
// whether a value is on it.
func (r *Refusal) AllowsOnly(value string) (hasList, isListed bool) {
	list := onlyThese.FindString(r.own)
	return list != "", len(occurrences(list, value)) > 0
}

// Prescribes reports whether the error says to set a field to that value.
func (r *Refusal) Prescribes(field, value string) bool {
	return len(occurrences(r.own, "set "+field+" to "+value)) > 0
}

// Nearest returns the number closest to n that is within the bounds which the error
// gives. That is n itself if the error gives none.
func (r *Refusal) Nearest(n float64) float64 {
	for _, b := range bounds {
		match := b.pattern.FindStringSubmatch(r.own)
		if match == nil {
			continue
		}
		limit, _ := strconv.ParseFloat(match[1], 64) // The pattern matches only numbers.
		if b.isUpper {
			n = min(n, limit-b.margin)
		} else {
			n = max(n, limit+b.margin)
		}
	}
	return n
}

// NearestCount is Nearest for a whole number.
func (r *Refusal) NearestCount(n int64) int64 {
	nearest := r.Nearest(float64(n))
	if nearest > float64(n) {
		return int64(math.Ceil(min(nearest, math.MaxInt32)))
	}
	return int64(math.Floor(max(nearest, math.MinInt32)))
}

// namesAtTop reports whether the text has a name that is not part of a path into the
// conversation or the tools.
func namesAtTop(text, name string) bool {
	return slices.ContainsFunc(occurrences(text, name), func(at stretch) bool {
		return !beforeInnerName.MatchString(text[:at.start])
	})
}

// occurrences finds a name however its words are joined: top_p, topP and 'top', 'p' are
// one name. It does not find a name that is part of a longer one, as user is of user_id.
func occurrences(text, name string) []stretch {
	letters := fold(name)
	var found []stretch
	for start := range len(text) {
		if letters == "" || text[start] != letters[0] || isNameByte(text, start-1) {
			continue
		}
		end, matched := start, 0
		for end < len(text) && matched < len(letters) {
			if text[end] == letters[matched] {
				matched++
			} else if !strings.ContainsRune(nameJoiners, rune(text[end])) {
				break
			}
			end++
		}
		if matched == len(letters) && !isNameByte(text, end) {
			found = append(found, stretch{start: start, end: end})
		}
	}
	return found
}

// nameJoiners may stand between the words of a name.
const nameJoiners = "_-. ,:=/'\"`"

// isNameByte reports whether there is a byte at that offset, and it could be part of a name.
func isNameByte(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return c == '_' || c == '-' || (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')
}
