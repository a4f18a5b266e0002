package rawjson

import "bytes"

// each goes through an object or an array without checking it. Where that is cut
// short, a last string is left out and a last object or array is given as it is.
func (v Value) each(yield func(key string, member Value) bool) {
	b := readOnly(v)
	for i := skipSpace(b, 1); ; i = nextMember(b, i) {
		key := ""
		if v.IsObject() {
			end := skipValue(b, i)
			key, i = v[i:end].Str(), skipSpace(b, end)
			if at(b, i) != ':' {
				return
			}
			i = skipSpace(b, i+1)
		}
		start := i
		if i = skipValue(b, i); i == start || !yield(key, valueOf(string(v[start:i]))) {
			return
		}
	}
}

// nextMember passes over any comma, and the space around it.
func nextMember(b []byte, i int) int {
	if i = skipSpace(b, i); at(b, i) == ',' {
		return skipSpace(b, i+1)
	}
	return i
}

// skipValue returns the offset after the value at b[i], or i if there is none.
func skipValue(b []byte, i int) int {
	switch at(b, i) {
	case '"':
		return max(i, skipString(b, i))
	case '{', '[':
		return skipNested(b, i)
	}
	for c := at(b, i); c > ' ' && c != ',' && c != ']' && c != '}'; c = at(b, i) {
		i++
	}
	return i
}

func skipNested(b []byte, i int) int {
	for depth := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			if i = skipString(b, i) - 1; i < 0 {
				return len(b)
			}
		case '[':
			depth++
			i = skipNumbers(b, i+1) - 1
		case '{':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return i
}

// skipNumbers passes quickly over what may be a vector's thousands of numbers. It
// stops ahead of anything that matters to the depth.
func skipNumbers(b []byte, i int) int {
	const stretch = 1 << 10
	for c := at(b, i); c == '-' || isDigit(c); {
		numbers := b[i:min(i+stretch, len(b))]
		for _, stop := range []byte(`]["{}`) {
			numbers, _, _ = bytes.Cut(numbers, []byte{stop})
		}
		if i += len(numbers); len(numbers) < stretch {
			break
		}
	}
	return i
}

// skipString returns the offset after the string at b[i], or -1 if it is cut short.
func skipString(b []byte, i int) int {
	for {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += 1 + n
		before := i - 1
		for b[before] == '\\' {
			before--
		}
		if (i-before)%2 == 1 {
			return i + 1
		}
	}
}
